//! Traced calls as text: their statistics for each group, or the histogram of their latencies.

use std::io::{self, Write};

use analysis::view::{CallStats, CallSum, CallSummary};
use analysis::{Dimension, Group, Value, duration};
use profile::LabelKey;

use super::groups::{GroupLabels, bar, write_row};
use super::number::percent;
use super::style::Style;

const WIDTH: usize = 9;

/// Writes a row for each group. Its share is that of the time.
pub fn calls(
    out: &mut dyn Write,
    summary: &CallSummary,
    by: Dimension,
    style: &Style,
) -> io::Result<()> {
    let labels = GroupLabels::new(summary.rows.iter().map(|&(group, _)| group), by, style);
    if by == Dimension::Label(LabelKey::Latency) {
        return histogram(out, summary, &labels, style);
    }
    let mut write = |texts: [String; 8], label: String| {
        const SO_FAR: usize = 4;
        let shown =
            (texts.into_iter().enumerate()).filter(|&(at, _)| at != SO_FAR || style.accumulated);
        write_row(out, shown.map(|(_, text)| (text, WIDTH)), &label)
    };
    if style.titles {
        let titles = [
            "calls", "errors", "total", "%", "cum. %", "median", "p99", "longest",
        ];
        write(titles.map(str::to_owned), labels.title())?;
    }
    let mut so_far = CallSum::default();
    for (group, stats) in &summary.rows {
        so_far.add(stats.all);
        let share = |sum: CallSum| percent(sum.nanoseconds, summary.total.nanoseconds);
        let texts = [
            stats.all.calls.to_string(),
            stats.errors.to_string(),
            known(stats.nanoseconds()),
            share(stats.all),
            share(so_far),
            known(stats.percentile(50)),
            known(stats.percentile(99)),
            known(stats.longest),
        ];
        write(texts, labels.of(group))?;
    }
    Ok(())
}

/// Shares and bars are of the number of calls.
fn histogram(
    out: &mut dyn Write,
    summary: &CallSummary,
    labels: &GroupLabels,
    style: &Style,
) -> io::Result<()> {
    let mut write = |texts: [String; 5], label: String| {
        write_row(out, texts.into_iter().map(|text| (text, WIDTH)), &label)
    };
    if style.titles {
        let titles = ["calls", "%", "cum. %", "errors", "total"];
        write(titles.map(str::to_owned), labels.title())?;
    }
    let highest = summary.rows.iter().map(|(_, stats)| stats.all.calls).max();
    let (mut so_far, mut previous) = (CallSum::default(), None);
    for (group, stats) in &summary.rows {
        let CallStats { all, errors, .. } = stats;
        // Without a mark, two far apart kinds of call would look like one.
        if style.titles
            && previous
                .replace(*group)
                .is_some_and(|last| !touch(last, group))
        {
            write(Default::default(), "...".to_owned())?;
        }
        so_far.add(*all);
        let texts = [
            all.calls.to_string(),
            percent(all.calls, summary.total.calls),
            percent(so_far.calls, summary.total.calls),
            errors.to_string(),
            known(stats.nanoseconds()),
        ];
        let bar = bar(all.calls, highest.unwrap_or(0));
        write(texts, format!("{} {bar}", labels.of(group)))?;
    }
    Ok(())
}

/// Whether no bucket lies between those of two groups.
fn touch(one: &Group, other: &Group) -> bool {
    match [one, other].map(|group| group.key.as_ref().map(|key| &key.value)) {
        [Some(&Value::Latency(a)), Some(&Value::Latency(b))] => a.min(b).next() == Some(a.max(b)),
        _ => false,
    }
}

fn known(nanoseconds: Option<u64>) -> String {
    nanoseconds.map_or("-".to_owned(), duration)
}
