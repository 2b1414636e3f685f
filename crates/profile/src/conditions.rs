//! What the host was doing during a run, which no sample shows.
//!
//! Each checkpoint has only its own readings. Merging keeps a reading once, however often it comes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::{LabelKey, Labels, Slice};

/// Past these, readings merge, and further processes, rivals and servers are left out.
const MOST_READINGS: usize = 256;
const MOST_PIDS: usize = 4096;
const MOST_SERIES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    /// The kernel's name for what it reads the time from, such as `tsc`.
    pub clock_source: Option<String>,
    /// The time for which the machine's CPUs were not idle. It includes `stolen`.
    pub busy: Series,
    /// The time for which a hypervisor withheld the machine's CPUs.
    pub stolen: Series,
    /// The limits on the sampled processes' CPU time, by the path of the cgroup that sets each.
    pub quotas: BTreeMap<String, Quota>,
    /// The CPU time of other programs, by name, while the sampled ones waited for a CPU.
    pub rivals: BTreeMap<String, Series>,
    /// The time in which a process with an event loop awaited a slow reply, by its pid and the server.
    pub replies: BTreeMap<(u32, String), Series>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    /// The nanoseconds of CPU time that the cgroup may use in each `period`.
    pub allowed: u64,
    pub period: u64,
    /// Whom it limits, by their `cgroup` label. With version 1 that is another hierarchy's path.
    pub members: BTreeMap<String, Members>,
    /// The time for which the cgroup was held back, summed over the CPUs.
    pub throttled: Series,
}

/// The processes with one `cgroup` label that a quota limits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Members {
    pub pids: BTreeSet<u32>,
    /// Whether some with that label are outside the quota, so that only `pids` are known to be in it.
    pub is_partial: bool,
}

/// The nanoseconds by which a counter grew during `span`, which is in nanoseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub span: Range<u64>,
    pub amount: u64,
}

/// Readings in ascending order that do not overlap. Nothing is known of the time between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Series(Vec<Reading>);

impl Conditions {
    /// Adds the readings of `earlier`, an earlier state of the same run.
    pub(crate) fn add_earlier(&mut self, earlier: Self) {
        let later = std::mem::replace(self, earlier);
        self.clock_source = later.clock_source.or(self.clock_source.take());
        self.busy.extend(later.busy.0);
        self.stolen.extend(later.stolen.0);
        for (path, later) in later.quotas {
            let quota = self.quotas.entry(path).or_default();
            (quota.allowed, quota.period) = (later.allowed, later.period);
            quota.throttled.extend(later.throttled.0);
            for (label, later) in later.members {
                let members = quota.members.entry(label).or_default();
                let room = MOST_PIDS.saturating_sub(members.pids.len());
                members.pids.extend(later.pids.into_iter().take(room));
                members.is_partial |= later.is_partial;
            }
        }
        add_series(&mut self.rivals, later.rivals);
        add_series(&mut self.replies, later.replies);
    }
}

fn add_series<K: Ord>(all: &mut BTreeMap<K, Series>, more: BTreeMap<K, Series>) {
    for (key, series) in more {
        if all.len() < MOST_SERIES || all.contains_key(&key) {
            all.entry(key).or_default().extend(series.0);
        }
    }
}

impl Quota {
    /// How many CPUs' worth of time it allows.
    pub fn cpus(&self) -> f64 {
        self.allowed as f64 / self.period.max(1) as f64
    }

    /// Whether it limits the thread that has `labels`.
    pub fn limits(&self, labels: &Labels) -> bool {
        let members = labels.get(LabelKey::Cgroup);
        let pid = labels.get(LabelKey::Pid).and_then(|pid| pid.parse().ok());
        (members.and_then(|label| self.members.get(label))).is_some_and(|members| {
            !members.is_partial || pid.is_some_and(|pid| members.pids.contains(&pid))
        })
    }
}

impl Series {
    pub fn readings(&self) -> &[Reading] {
        &self.0
    }

    /// The amount for each nanosecond of the reading around `time`, if there is one.
    pub fn rate_at(&self, time: u64) -> Option<f64> {
        let Reading { span, amount } = self.0.get(self.first_ending_after(time))?;
        (span.contains(&time)).then(|| *amount as f64 / (span.end - span.start) as f64)
    }

    pub fn total(&self) -> u64 {
        (self.0.iter()).fold(0, |sum, reading| sum.saturating_add(reading.amount))
    }

    fn first_ending_after(&self, time: u64) -> usize {
        self.0.partition_point(|known| known.span.end <= time)
    }

    /// Joins the readings that start in one stretch of a grid, which widens until few are left.
    fn bound(&mut self) {
        let mut width = Slice::NARROWEST;
        while self.0.len() > MOST_READINGS {
            self.0.dedup_by(|next, kept| {
                let is_joined = next.span.start / width == kept.span.start / width;
                if is_joined {
                    kept.span.end = next.span.end;
                    kept.amount = kept.amount.saturating_add(next.amount);
                }
                is_joined
            });
            width = width.saturating_mul(2);
        }
    }
}

impl Extend<Reading> for Series {
    /// Leaves out a reading that is empty, or of a time that is known already.
    fn extend<I: IntoIterator<Item = Reading>>(&mut self, readings: I) {
        for reading in readings {
            let at = self.first_ending_after(reading.span.start);
            let is_new = (self.0.get(at)).is_none_or(|next| reading.span.end <= next.span.start);
            if is_new && !reading.span.is_empty() {
                self.0.insert(at, reading);
                self.bound();
            }
        }
    }
}

impl FromIterator<Reading> for Series {
    fn from_iter<I: IntoIterator<Item = Reading>>(readings: I) -> Self {
        let mut series = Self::default();
        series.extend(readings);
        series
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Profile, Run};

    const SECOND: u64 = 1_000_000_000;

    /// The checkpoint at the end of that second, of which a tenth was stolen.
    fn checkpoint(second: u64) -> Profile {
        let span = second * SECOND..(second + 1) * SECOND;
        let mut run = Run {
            ended: span.end,
            ..Run::default()
        };
        let amount = SECOND / 10;
        run.conditions.stolen.extend([Reading { span, amount }]);
        let mut profile = Profile::default();
        profile.runs.push(run);
        profile
    }

    #[test]
    fn each_reading_counts_once_in_any_order() {
        let mut sum = Profile::default();
        for second in [1, 0, 3, 1, 3] {
            sum.merge(&checkpoint(second));
        }
        sum.merge(&sum.clone());
        let stolen = &sum.runs[0].conditions.stolen;
        assert_eq!(stolen.total(), 3 * SECOND / 10);
        let rates = [0, 2, 3, 4].map(|second| stolen.rate_at(second * SECOND));
        assert_eq!(rates, [Some(0.1), None, Some(0.1), None]);
    }

    #[test]
    fn a_long_run_keeps_its_total_in_few_readings() {
        let mut sum = Profile::default();
        (0..5000).for_each(|second| sum.merge(&checkpoint(second)));
        let stolen = &sum.runs[0].conditions.stolen;
        assert!((MOST_READINGS / 4..=MOST_READINGS).contains(&stolen.readings().len()));
        assert_eq!(stolen.total(), 500 * SECOND);
        assert_eq!(stolen.rate_at(1234 * SECOND), Some(0.1));
    }
}
