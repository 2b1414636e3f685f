//! Equal intervals of time, counted from the start of the earliest run.
//!
//! Their width is a multiple of the widest slice. Otherwise they would hold more and fewer slices
//! in turn, and steady work would look like waves.

use std::ops::Range;

use profile::{Profile, Slice};

use super::window::TimeWindow;

/// With more intervals than this, those without samples are left out.
const MOST_WITH_GAPS: u64 = 4096;

pub struct Intervals {
    /// The width of an interval, in nanoseconds.
    pub width: u64,
    /// The least width that an interval could have.
    pub widest_slice: u64,
    window: TimeWindow,
    /// The parts of the window in which a run went on, in order, since the earliest run began.
    recorded: Vec<Range<u64>>,
}

impl Intervals {
    /// Intervals of one width for all `sides`: the narrowest of which there are at most `most`. A
    /// side is a profile, and the window that it was cut down to.
    pub(crate) fn of_sides(
        sides: &[(&Profile, Option<&TimeWindow>)],
        most: Option<u64>,
    ) -> Vec<Self> {
        let slices = (sides.iter()).flat_map(|(profile, _)| profile.slices().flatten());
        let widest = slices.fold(Slice::NARROWEST, |widest, slice| widest.max(slice.width));
        let all = sides
            .iter()
            .map(|&(profile, window)| Self::new(profile, window, widest));
        let mut all = Vec::from_iter(all);
        let powers = std::iter::successors(Some(widest), |width| width.checked_mul(10));
        for width in powers.flat_map(|power| [1, 2, 5].map(|step| power.saturating_mul(step))) {
            all.iter_mut().for_each(|intervals| intervals.width = width);
            if most.is_none_or(|most| all.iter().all(|intervals| intervals.count() <= most)) {
                break;
            }
        }
        all
    }

    fn new(profile: &Profile, window: Option<&TimeWindow>, widest_slice: u64) -> Self {
        let window = window
            .cloned()
            .unwrap_or_else(|| TimeWindow::whole(&[profile]));
        let origin = window.recorded.start;
        let runs = profile.runs.iter().flat_map(|run| {
            window
                .parts()
                .map(|part| run.started.max(part.start)..run.ended.min(part.end))
        });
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

    /// The interval that holds `time`, which is in nanoseconds since 1970.
    pub(crate) fn around(&self, time: u64) -> Range<u64> {
        self.elapsed(time.saturating_sub(self.window.recorded.start) / self.width)
    }

    /// The time of an interval since the earliest run began, as far as the report covers it.
    fn elapsed(&self, number: u64) -> Range<u64> {
        let covered = self.window.elapsed();
        let start = number.saturating_mul(self.width);
        start.max(covered.start)..start.saturating_add(self.width).min(covered.end)
    }

    /// The intervals to list even if they have no samples: those in which a run went on.
    pub(crate) fn listed(&self) -> impl Iterator<Item = Range<u64>> {
        let are_few = self.count() <= MOST_WITH_GAPS;
        let numbers = self.numbers().filter(move |_| are_few).flatten();
        numbers.map(|number| self.elapsed(number))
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
