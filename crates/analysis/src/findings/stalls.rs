//! Finds the stretches of time in which a cause held threads without a break.

use std::ops::Range;

use super::ledger::{Activity, Ledger, Part, total};
use crate::HashSet;

/// From this length on, a stall is noticed.
pub(super) const LEAST_STALL: f64 = 0.09;

pub(super) struct Stretch {
    /// Indexes into [`Ledger::slices`], with those at either end that the stretch fills only in part.
    pub slices: Range<usize>,
    pub seconds: f64,
    /// Its start, in seconds since the earliest run began.
    pub start: f64,
}

impl Stretch {
    /// The time of its slices, in nanoseconds since the earliest run began.
    pub fn elapsed(&self, ledger: &Ledger) -> Range<u64> {
        let since_start = |time: u64| time.saturating_sub(ledger.window.recorded.start);
        let (first, last) = (self.slices.start, self.slices.end - 1);
        since_start(ledger.spans[first].start)..since_start(ledger.spans[last].end)
    }

    pub fn contains(&self, part: &Part) -> bool {
        (part.slice).is_some_and(|slice| self.slices.contains(&(slice as usize)))
    }
}

/// The stretches, longest first, whose slices `times` fills to at least the fraction `fill`. A slice
/// that is much wider than a stall counts if it has far more time than is usual.
pub(super) fn stretches(ledger: &Ledger, times: &[f64], fill: f64) -> Vec<Stretch> {
    let usual = times.iter().sum::<f64>() / ledger.length;
    let is_full = |&slice: &usize| {
        let (time, width) = (times[slice], ledger.width(slice));
        time >= fill * width || time >= LEAST_STALL.max(10.0 * usual * width)
    };
    let follows = |a: &usize, b: &usize| ledger.spans[*a].end == ledger.spans[*b].start;
    let full = Vec::from_iter((0..times.len()).filter(is_full));
    let mut all = Vec::from_iter(full.chunk_by(follows).map(|run| {
        let (first, last) = (run[0], run[run.len() - 1]);
        let before = first.checked_sub(1).filter(|s| follows(s, &first));
        let after = Some(last + 1).filter(|s| *s < times.len() && follows(&last, s));
        let [before, after] = [before, after].map(|edge| edge.filter(|&s| times[s] > 0.0));
        let peak = run.iter().map(|&s| times[s] / ledger.width(s));
        let threads = peak.fold(1.0, f64::max);
        // Threads pile up behind a stall, so only its first and last slices may be partly filled.
        let length = |slice: usize| match slice > first && slice < last {
            true => times[slice].min(ledger.width(slice)),
            false => times[slice] / threads,
        };
        let slices = before.unwrap_or(first)..after.unwrap_or(last) + 1;
        let start = ledger.spans[first].start;
        let start = start.saturating_sub(ledger.window.recorded.start) as f64 / 1e9;
        Stretch {
            seconds: slices.clone().map(length).sum(),
            start: (start - before.map_or(0.0, length)).max(0.0),
            slices,
        }
    }));
    all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    all
}

/// The longest stall in `parts`, unless their cause is there most of the time.
pub(super) fn longest_stall(ledger: &Ledger, parts: &[Part]) -> Option<Stretch> {
    let mut times = ledger.by_slice(parts);
    let longest = stretches(ledger, &times, 0.9).into_iter().next();
    let longest = longest.filter(|stall| stall.seconds >= LEAST_STALL)?;
    // Waits for a CPU between those of a large cause do not divide that cause into stalls.
    if ledger.is_large(total(parts)) {
        let actors = HashSet::from_iter(parts.iter().map(|part| part.actor));
        let ready = ledger.select(|p| p.activity == Activity::Ready && actors.contains(&p.actor));
        times = ledger.by_slice(parts.iter().chain(&ready));
    }
    let present = (0..times.len()).filter(|&slice| times[slice] >= 0.25 * ledger.width(slice));
    let present: f64 = present.map(|slice| ledger.width(slice)).sum();
    (present <= 0.8 * ledger.length).then_some(longest)
}
