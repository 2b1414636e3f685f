//! One side's samples by stack, time and labels. The page sums those that the reader has chosen.
//!
//! There can be a million cells, so each is two small numbers.

use std::collections::BTreeMap;
use std::ops::Range;

use analysis::{SelectedCell, SelectedSample, TimeWindow};
use profile::{LabelKey, LabelsId, Profile, Stamp};
use serde::Serialize;

use super::addresses::{AddressIds, AddressStacks};
use crate::HashMap;
use crate::export::samples::Side;

#[derive(Serialize)]
pub struct Cells {
    /// Seconds count from this time, which is in milliseconds since 1970.
    origin_ms: f64,
    /// The first and the last second of the samples, unless they have no times.
    covered: Option<[f64; 2]>,
    /// The first and the last second of each slice. There are none if the samples have no times.
    slices: Vec<[f64; 2]>,
    sampled_stacks: SampledStackTable,
    series: Vec<Series>,
    address_stacks: AddressStacks,
}

/// A stack that has samples, as both the flame graph and the listings see it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SampledStack {
    /// The stack in the document's table. Stack 0 has the samples that a threshold left out.
    stack: u32,
    address_stack: u32,
    /// Whether the samples fell at the innermost address of `address_stack`, and not in a function
    /// without a listing that was called there.
    fell_at_address: bool,
}

/// The distinct [`SampledStack`]s in ascending order, with an array for each field.
#[derive(Serialize)]
struct SampledStackTable {
    /// How far each stack is past the one before.
    stack_step: Vec<u32>,
    address_stack: Vec<u32>,
    /// 1 for true, since JSON's words would take more room than all the rest.
    fell_at_address: Vec<u8>,
}

/// The cells of one column that have the same labels.
#[derive(Serialize)]
struct Series {
    column: u32,
    labels: BTreeMap<&'static str, String>,
    /// Two numbers for each cell. The first is how far its sampled stack is past that of the cell
    /// before. The second is `(count - 1) * slices + slice`, which for the usual count of 1 is short.
    cells: Vec<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PageCell {
    column: u32,
    /// `None` if the page has no timeline.
    labels: Option<LabelsId>,
    stack: SampledStack,
    slice: u32,
    count: u64,
}

impl Cells {
    /// `stacks` has the stack in the document's table of each of the side's samples. Samples that the
    /// query has grouped are not divided again.
    pub fn new(side: &Side, stacks: &[u32], addresses: &AddressIds) -> Self {
        let (code, selection) = (side.code, side.code.selection);
        let (profile, address_stacks) = (&selection.profile, AddressStacks::new(code, addresses));
        // For a comparison, a session without a timeline gets one slice, and no labels.
        let has_labels = !profile.lacks_label(LabelKey::Thread);
        let has_timeline = has_labels && selection.query.group_by.is_none();
        let has_times = has_timeline && !profile.lacks_times();
        let page_cell =
            |sample: &SelectedSample, stack: Option<u32>, stamp: Option<Stamp>| PageCell {
                column: sample.column as u32,
                labels: stamp.map(|stamp| stamp.labels),
                stack: stack.map_or(SampledStack::default(), |stack| SampledStack {
                    stack,
                    address_stack: address_stacks.of(sample.stack),
                    fell_at_address: (code.innermost(sample.stack)).is_some_and(|function| {
                        addresses.contains_key(&(function.id, sample.leaf))
                    }),
                }),
                slice: stamp
                    .filter(|_| has_times)
                    .map_or(0, |stamp| stamp.slice.index() as u32),
                count: sample.count,
            };
        let listed = side.samples.iter().zip(stacks.iter().copied());
        let mut cells = if has_timeline {
            let stacks = HashMap::from_iter(listed.map(|(s, stack)| ((s.app, s.stack), stack)));
            let cells = selection
                .cells()
                .filter_map(|SelectedCell { sample, stored }| {
                    let stack = stacks.get(&(sample.app, sample.stack)).copied();
                    (code.innermost(sample.stack)?.is_selected)
                        .then(|| page_cell(&sample, stack, Some(stored.stamp)))
                });
            Vec::from_iter(cells)
        } else {
            Vec::from_iter(listed.map(|(sample, stack)| page_cell(sample, Some(stack), None)))
        };
        cells.sort_unstable();

        let window = selection.scope.window.clone();
        let window = window.unwrap_or_else(|| TimeWindow::whole(&[profile]));
        let origin = window.recorded.start;
        let slices = profile.slices().filter(|_| has_times).map(|slice| {
            let span = slice.map_or(0..0, |slice| profile.span_of(slice));
            seconds(span.start.saturating_sub(origin)..span.end.saturating_sub(origin))
        });
        let slices = Vec::from_iter(slices);
        let mut sampled = Vec::from_iter(cells.iter().map(|cell| cell.stack));
        sampled.sort_unstable();
        sampled.dedup();
        let series = cells.chunk_by(|a, b| (a.column, a.labels) == (b.column, b.labels));
        let series = series.map(|cells| Series::new(profile, cells, &sampled, slices.len()));
        Self {
            origin_ms: origin as f64 / 1e6,
            covered: (has_labels && !profile.lacks_times()).then(|| seconds(window.elapsed())),
            series: series.collect(),
            sampled_stacks: SampledStackTable::new(&sampled),
            slices,
            address_stacks,
        }
    }
}

pub fn seconds(nanoseconds: Range<u64>) -> [f64; 2] {
    [nanoseconds.start, nanoseconds.end].map(|time| time as f64 / 1e9)
}

impl SampledStackTable {
    fn new(sampled: &[SampledStack]) -> Self {
        let mut previous = 0;
        let steps = sampled
            .iter()
            .map(|s| s.stack - std::mem::replace(&mut previous, s.stack));
        Self {
            stack_step: steps.collect(),
            address_stack: sampled.iter().map(|s| s.address_stack).collect(),
            fell_at_address: sampled.iter().map(|s| s.fell_at_address.into()).collect(),
        }
    }
}

impl Series {
    fn new(profile: &Profile, cells: &[PageCell], sampled: &[SampledStack], slices: usize) -> Self {
        let mut previous = 0;
        let numbers = cells.iter().flat_map(|cell| {
            let stack = sampled.partition_point(|&other| other < cell.stack) as u64;
            let count_and_slice = (cell.count - 1)
                .saturating_mul(slices.max(1) as u64)
                .saturating_add(cell.slice.into());
            [
                stack - std::mem::replace(&mut previous, stack),
                count_and_slice,
            ]
        });
        let labels = cells[0]
            .labels
            .iter()
            .flat_map(|&id| profile.labels(id).iter());
        Self {
            column: cells[0].column,
            labels: labels
                .map(|(key, value)| (key.name(), value.to_string()))
                .collect(),
            cells: numbers.collect(),
        }
    }
}
