//! Equal intervals of time, counted from the start of the earliest run.
//!
//! Their width is a multiple of the widest slice. Otherwise they would hold more and fewer slices
//! in turn, and steady work would look like waves.

use std::ops::Range;

use profile::Slice;

use super::window::{TimeWindow, middle};
use crate::SampleSelection;

/// With more intervals than this, those without samples are left out.
const MOST_WITH_GAPS: u64 = 4096;

pub(crate) struct Intervals {
    pub width: u64,
    pub widest_slice: u64,
    window: TimeWindow,
    /// The parts of the window in which a run went on, in order, since the earliest run began.
    recorded: Vec<Range<u64>>,
}

impl Intervals {
    /// Intervals of one width for all `sides`: the narrowest of which there are at most `most`.
    pub fn of_sides(sides: &[&SampleSelection], most: Option<u64>) -> Vec<Self> {
        let slices = (sides.iter()).flat_map(|side| side.profile.slices().flatten());
        let widest = slices.fold(Slice::NARROWEST, |widest, slice| widest.max(slice.width));
        let mut all = Vec::from_iter(sides.iter().map(|side| Self::new(side, widest)));
        let powers = std::iter::successors(Some(widest), |width| width.checked_mul(10));
        for width in powers.flat_map(|power| [1, 2, 5].map(|step| power.saturating_mul(step))) {
            all.iter_mut().for_each(|intervals| intervals.width = width);
            if most.is_none_or(|most| all.iter().all(|intervals| intervals.count() <= most)) {
                break;
            }
        }
        all
    }

    fn new(selection: &SampleSelection, widest_slice: u64) -> Self {
        let profile = &selection.profile;
        let window = selection.narrowed.window.clone();
        let window = window.unwrap_or_else(|| TimeWindow::whole(&[profile]));
        let (covered, origin) = (&window.covered, window.recorded.start);
        let runs = profile.runs.iter();
        let runs = runs.map(|run| run.started.max(covered.start)..run.ended.min(covered.end));
        let runs = runs.filter(|run| !run.is_empty());
        let mut recorded = Vec::from_iter(runs.map(|run| run.start - origin..run.end - origin));
        recorded.sort_by_key(|run| run.start);
        Self {
            width: widest_slice,
            widest_slice,
            window,
            recorded,
        }
    }

    /// The number of the interval that a slice with this `span` counts in.
    pub fn number_of(&self, span: &Range<u64>) -> u64 {
        middle(span).saturating_sub(self.window.recorded.start) / self.width
    }

    /// The time of an interval since the earliest run began, as far as the report covers it.
    pub fn elapsed(&self, number: u64) -> Range<u64> {
        let covered = self.window.elapsed();
        let start = number.saturating_mul(self.width);
        start.max(covered.start)..start.saturating_add(self.width).min(covered.end)
    }

    /// The intervals to list even if they have no samples: those in which a run went on.
    pub fn listed(&self) -> impl Iterator<Item = u64> {
        let are_few = self.count() <= MOST_WITH_GAPS;
        self.numbers().filter(move |_| are_few).flatten()
    }

    fn count(&self) -> u64 {
        self.numbers()
            .map(|numbers| numbers.end - numbers.start)
            .sum()
    }

    /// The intervals in which a run went on, each once.
    fn numbers(&self) -> impl Iterator<Item = Range<u64>> {
        let mut next = 0;
        self.recorded.iter().map(move |run| {
            let first = next.max(run.start / self.width);
            next = first.max(run.end.div_ceil(self.width));
            first..next
        })
    }
}
