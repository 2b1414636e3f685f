//! Folded stacks: a line for each stack, with its frames between semicolons and its count.

use std::collections::BTreeMap;
use std::io::{self, Write};

use analysis::Column;

use super::forest::{Forest, summed};
use super::samples::Export;

/// One stack's samples in one column.
pub(super) struct FoldedLine {
    /// An index into [`FoldedLines::column_frames`].
    pub column: usize,
    pub stack: usize,
    /// The count in the earlier profile, scaled to the later one's total.
    pub before: u64,
    pub count: u64,
}

pub(super) struct FoldedLines {
    /// The outermost frames that tell the columns apart, such as `tid:7`.
    pub column_frames: Vec<Vec<String>>,
    pub list: Vec<FoldedLine>,
    pub is_comparison: bool,
}

/// Writes the samples of one event. A comparison has two counts on each line.
pub fn folded(out: &mut dyn Write, export: &Export) -> io::Result<()> {
    let forest = Forest::new(export);
    let lines = FoldedLines::new(export, &forest);
    let frames = export.frames.list.values();
    let names: Vec<_> = frames.map(|frame| as_frame(&frame.name)).collect();
    for line in &lines.list {
        let column = lines.column_frames[line.column].iter();
        let path = column.chain(forest.path(line.stack).map(|frame| &names[frame]));
        let path = path.map(String::as_str).collect::<Vec<_>>().join(";");
        writeln!(out, "{path} {}", lines.counts([line.before, line.count]))?;
    }
    Ok(())
}

/// The format has no escapes: its readers split at semicolons, and take a last word that is a
/// number for a count.
fn as_frame(name: &str) -> String {
    let name = profile::printable(name).replace(';', ":");
    let is_number = |word: &str| word.bytes().all(|b| b.is_ascii_digit() || b == b'.');
    match name.rsplit_once(' ') {
        Some((start, last)) if is_number(last) => format!("{start}_{last}"),
        _ => name,
    }
}

impl FoldedLines {
    pub fn new(export: &Export, forest: &Forest) -> Self {
        match &export.sides[..] {
            [_, _] => Self::compared(export, forest),
            _ => Self::by_column(export, forest),
        }
    }

    pub fn counts(&self, [before, count]: [u64; 2]) -> String {
        match self.is_comparison {
            true => format!("{before} {count}"),
            false => count.to_string(),
        }
    }

    fn by_column(export: &Export, forest: &Forest) -> Self {
        let columns = &export.sides[0].code.selection.columns;
        let varying = columns.varying();
        let frames_of = |column: &Column| {
            let known = varying
                .iter()
                .filter(|dimension| column.values.contains_key(dimension));
            known
                .map(|&dimension| as_frame(&column.title(dimension)))
                .collect()
        };
        let counts = forest.counts_by_column(export, 0);
        let list = counts.iter().enumerate().flat_map(|(column, samples)| {
            samples.iter().map(move |&(stack, count)| FoldedLine {
                column,
                stack,
                before: 0,
                count,
            })
        });
        Self {
            column_frames: columns.iter().map(frames_of).collect(),
            list: list.collect(),
            is_comparison: false,
        }
    }

    /// Threads have other ids in another run, so each side's columns are added up.
    fn compared(export: &Export, forest: &Forest) -> Self {
        let side = |index: usize| summed(forest.counts_by_column(export, index).concat());
        let mut counts = BTreeMap::<_, [u64; 2]>::new();
        let mut scale = scaler(export.sides[0].total(), export.sides[1].total());
        for (stack, count) in side(0) {
            counts.entry(stack).or_default()[0] = scale(count);
        }
        for (stack, count) in side(1) {
            counts.entry(stack).or_default()[1] = count;
        }
        counts.retain(|_, counts| *counts != [0, 0]);
        let list = counts
            .into_iter()
            .map(|(stack, [before, count])| FoldedLine {
                column: 0,
                stack,
                before,
                count,
            });
        Self {
            column_frames: vec![Vec::new()],
            list: list.collect(),
            is_comparison: true,
        }
    }
}

/// Scales successive counts by `to / from`. It rounds their running sum, so that many small
/// stacks do not all vanish, and every subtree is right to within one sample.
fn scaler(from: u64, to: u64) -> impl FnMut(u64) -> u64 {
    let from = u128::from(from.max(1));
    let mut rest = from / 2;
    move |count| {
        let exact = u128::from(count) * u128::from(to) + rest;
        rest = exact % from;
        u64::try_from(exact / from).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_down_keeps_the_sum_of_small_counts() {
        let scaled: Vec<_> = [1; 1000].into_iter().map(scaler(1000, 100)).collect();
        assert_eq!(scaled.iter().sum::<u64>(), 100);
        assert_eq!(scaled[..500].iter().sum::<u64>(), 50);
        assert_eq!(scaler(u64::MAX, u64::MAX)(u64::MAX), u64::MAX);
    }

    #[test]
    fn a_name_cannot_end_a_frame_or_a_line_or_pass_for_a_count() {
        assert_eq!(as_frame("f([u8; 4])\n"), "f([u8: 4])\\n");
        assert_eq!(as_frame("stub 12"), "stub_12");
        assert_eq!(as_frame("f(int, long) const"), "f(int, long) const");
    }
}
