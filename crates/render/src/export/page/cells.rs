//! One side's samples by stack, time and owner. The page sums those that the reader has chosen.
//!
//! There can be a million cells, so each is two small numbers.

use analysis::{SelectedSample, TimeWindow};
use profile::{LabelKey, Labels};
use serde::Serialize;

use super::sites::{Places, Sites};
use crate::HashMap;
use crate::export::forest::Placed;
use crate::export::sides::Side;

#[derive(Serialize)]
pub struct Cells {
    /// Seconds count from this time, which is in milliseconds since 1970.
    origin_ms: f64,
    /// The first and the last second of each slice. There are none if the samples have no times.
    spans: Vec<[f64; 2]>,
    /// For each distinct end of a stack: how far its stack in the document's table is past that of
    /// the one before, and its [site](Sites::code_of). Stack 0 has what a threshold left out.
    ends: Vec<u64>,
    series: Vec<Series>,
    sites: Sites,
}

/// The cells of one column and one owner.
#[derive(Serialize)]
struct Series {
    column: usize,
    thread: Option<String>,
    cgroup: Option<String>,
    state: Option<&'static str>,
    /// For each cell: how far its end is past that of the one before; and its count less one, times
    /// the number of spans, plus its span.
    cells: Vec<u64>,
}

/// A column and the index of some labels; the stack and the site of an end; a span; a count.
type Cell = ((u32, u32), (u32, u64), u32, u64);

impl Cells {
    /// `placed` has each listed sample with its stack. Samples that are in `groups` already are not
    /// divided again.
    pub fn new(side: &Side, placed: Placed, places: &Places) -> Self {
        let (selection, sites) = (side.code.selection, Sites::new(side, places));
        let profile = &selection.profile;
        let has_timeline = side.groups.is_empty() && !profile.lacks_label(LabelKey::Thread);
        let has_times = has_timeline && !profile.lacks_times();
        let cell = |sample: &SelectedSample, stack: u32, (labels, span): (usize, usize)| {
            let site = if stack > 0 {
                sites.code_of(side, places, sample)
            } else {
                0
            };
            (
                (sample.column as u32, labels as u32),
                (stack, site),
                span as u32,
                sample.count,
            )
        };
        let mut cells: Vec<Cell> = if has_timeline {
            let stacks = HashMap::from_iter(placed.iter().map(|(s, at)| ((s.app, s.stack), *at)));
            let cells = profile.cells().filter_map(|part| {
                let sample = selection.select_sample(part.sample)?;
                let function = side
                    .code
                    .function(*side.code.functions_on(sample.stack).last()?);
                let stack = stacks
                    .get(&(sample.app, sample.stack))
                    .copied()
                    .unwrap_or(0);
                let span = if has_times {
                    part.stamp.slice.index()
                } else {
                    0
                };
                (function.is_selected)
                    .then(|| cell(&sample, stack, (part.stamp.labels.index(), span)))
            });
            cells.collect()
        } else {
            Vec::from_iter(
                placed
                    .iter()
                    .map(|(sample, stack)| cell(sample, *stack, (0, 0))),
            )
        };
        drop(placed);
        cells.sort_unstable();

        let recorded = match &selection.narrowed.window {
            Some(window) => window.recorded.clone(),
            None => TimeWindow::whole(&[profile]).recorded,
        };
        let seconds = |time: u64| time.saturating_sub(recorded.start) as f64 / 1e9;
        let spans = profile.slices().filter(|_| has_times).map(|slice| {
            let span = slice.map_or(0..0, |slice| profile.span_of(slice));
            [span.start, span.end].map(seconds)
        });
        let spans = Vec::from_iter(spans);
        let mut ends = Vec::from_iter(cells.iter().map(|&(_, end, ..)| end));
        ends.sort_unstable();
        ends.dedup();
        let (all_labels, unknown) = (Vec::from_iter(profile.all_labels()), Labels::default());
        let series = cells.chunk_by(|a, b| a.0 == b.0).map(|same| {
            let (column, labels) = same[0].0;
            let labels = if has_timeline {
                all_labels[labels as usize]
            } else {
                &unknown
            };
            Series::new(
                column as usize,
                labels,
                same,
                (&ends, spans.len().max(1) as u64),
            )
        });
        let series = series.collect();
        let mut last = 0;
        let ends = ends
            .into_iter()
            .flat_map(|(stack, site)| [(stack - std::mem::replace(&mut last, stack)).into(), site]);
        Self {
            origin_ms: recorded.start as f64 / 1e6,
            ends: ends.collect(),
            spans,
            series,
            sites,
        }
    }
}

impl Series {
    fn new(
        column: usize,
        labels: &Labels,
        cells: &[Cell],
        (ends, spans): (&[(u32, u64)], u64),
    ) -> Self {
        let mut last = 0;
        let numbers = cells.iter().flat_map(|&(_, end, span, count)| {
            let end = ends.partition_point(|&other| other < end) as u64;
            let packed = (count - 1)
                .saturating_mul(spans)
                .saturating_add(span.into());
            [end - std::mem::replace(&mut last, end), packed]
        });
        Self {
            column,
            thread: labels.get(LabelKey::Thread).map(str::to_owned),
            cgroup: labels.get(LabelKey::Cgroup).map(str::to_owned),
            state: labels.state().map(|state| state.name()),
            cells: numbers.collect(),
        }
    }
}
