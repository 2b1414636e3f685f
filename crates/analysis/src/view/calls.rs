//! Traced calls: how many there were in each group, and how long they took.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profile::{LabelKey, Labels, Latency, Unit};

use crate::{Dimension, Group, NamedCode, SelectedCell, is_traced, share};

/// A number of calls, and their time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallSum {
    pub calls: u64,
    pub nanoseconds: u64,
}

/// The calls of one group. A duration is known to within its bucket of latencies, and is taken to be
/// the mean of that bucket's calls.
#[derive(Clone, Debug, Default)]
pub struct CallStats {
    /// It includes the calls that were counted and not timed.
    pub all: CallSum,
    pub errors: u64,
    /// In nanoseconds: the greatest mean among the calls that share a slice and labels.
    pub longest: Option<u64>,
    buckets: BTreeMap<Latency, CallSum>,
}

/// A row for each group that has calls, and for each interval of time.
pub struct CallSummary<'a> {
    pub total: CallSum,
    /// The greatest time first, unless the groups have an order of their own.
    pub rows: Vec<(&'a Group, CallStats)>,
}

impl CallSum {
    pub fn add(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.nanoseconds = self.nanoseconds.saturating_add(more.nanoseconds);
    }

    /// The time is in whole counts of its event, so the mean of short calls could lie outside `bucket`.
    fn mean_in(self, bucket: Latency) -> Option<u64> {
        let range = bucket.nanoseconds();
        Some((self.nanoseconds.checked_div(self.calls)?).clamp(range.start, range.end - 1))
    }
}

impl CallStats {
    /// The nanoseconds within which `percent` of the timed calls returned.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let timed: u128 = self.buckets.values().map(|sum| u128::from(sum.calls)).sum();
        let rank = (timed * u128::from(percent)).div_ceil(100).max(1);
        let mut seen = 0;
        let (&bucket, sum) = self.buckets.iter().find(|(_, sum)| {
            seen += u128::from(sum.calls);
            seen >= rank
        })?;
        sum.mean_in(bucket)
    }

    /// The time of all calls, unless none was timed.
    pub fn nanoseconds(&self) -> Option<u64> {
        Some(self.all.nanoseconds).filter(|&time| time > 0 || !self.buckets.is_empty())
    }

    fn add(&mut self, sum: CallSum, bucket: Option<Latency>, has_failed: bool) {
        self.all.add(sum);
        self.errors = (self.errors).saturating_add(if has_failed { sum.calls } else { 0 });
        if let Some(bucket) = bucket {
            self.buckets.entry(bucket).or_default().add(sum);
            self.longest = self.longest.max(sum.mean_in(bucket));
        }
    }
}

impl<'a> CallSummary<'a> {
    /// Counts the calls whose innermost functions the symbol filter lets through. The selection must
    /// [have whole calls](crate::SampleSelection::has_whole_calls).
    pub fn new(code: &NamedCode<'a>) -> Self {
        let (selection, profile) = (code.selection, &code.selection.profile);
        let mut parts = Vec::new();
        for (group, SelectedCell { sample, stored }) in selection.cells_in_groups() {
            let event = &selection.columns[sample.column].event;
            if is_traced(event) && code.innermost(sample.stack).is_some_and(|f| f.is_selected) {
                let amount = sample.count.saturating_mul(event.count);
                let (calls, nanoseconds) = match event.unit {
                    Unit::Calls => (amount, 0),
                    _ => (0, amount),
                };
                let key = (stored.stamp.labels, stored.stamp.slice, group);
                parts.push((key, CallSum { calls, nanoseconds }));
            }
        }
        // Cells come mostly in the order of their labels, which this sort makes use of.
        parts.sort_by_key(|&(key, _)| key);

        let buckets = Vec::from_iter(profile.all_labels().map(Labels::latency));
        let mut rows = Vec::from_iter(selection.groups.iter().map(|g| (g, CallStats::default())));
        let mut total = CallSum::default();
        for same in parts.chunk_by(|a, b| a.0 == b.0) {
            let ((labels, _, group), mut sum) = same[0];
            same[1..].iter().for_each(|&(_, more)| sum.add(more));
            let has_failed = profile.labels(labels).get(LabelKey::Error).is_some();
            (rows[group].1).add(sum, buckets[labels.index()], has_failed);
            total.add(sum);
        }
        let by = selection.query.group_by;
        rows.retain(|(_, stats)| stats.all != CallSum::default() || by == Some(Dimension::Time));
        if !by.is_some_and(Dimension::has_own_order) {
            rows.sort_by_key(|(_, stats)| Reverse((stats.all.nanoseconds, stats.all.calls)));
        }
        Self { total, rows }
    }

    /// Keeps the rows that have at least `percent` of the calls or of their time.
    pub fn apply_threshold(&mut self, percent: f64) {
        self.rows.retain(|(_, CallStats { all, .. })| {
            let of_time = share(all.nanoseconds, self.total.nanoseconds);
            share(all.calls, self.total.calls).max(of_time) >= percent / 100.0
        });
    }
}
