//! Holds the samples of a session against what the kernel has counted.

use std::sync::atomic::Ordering;
use std::time::Duration;

use decode::Role;
use profile::{Coverage, EventId};

use super::Counting;
use crate::coverage::Totals;

impl Counting {
    /// Reads each event's count at the end of a session, and the losses that no record has reported.
    /// What was counted and not sampled goes to `[not sampled]`, if it is enough to mislead.
    pub(super) fn close_books(&mut self, user_time: Option<Duration>) -> Vec<(EventId, Coverage)> {
        let kept = self.kept.iter().map(|&event| self.setup.sampled(event));
        let readings = kept.filter_map(|kept| Some((kept, self.source.read(kept.role).ok()?)));
        let readings = Vec::from_iter(readings);
        // The kernel also counts the periods that the timer skipped while a virtual CPU waited for
        // its host. Those are no records, and nothing was lost unless a ring was full.
        if self.may_have_lost {
            let lost = readings.iter().map(|(_, reading)| reading.lost).sum();
            self.intake.progress.lost.fetch_max(lost, Ordering::Relaxed);
        }
        // Only events that tasks inherit start their periods anew.
        if self.setup.scope.is_per_cpu() {
            return Vec::new();
        }
        let sources = self.source.sources();
        // The threads' clocks miss no time.
        let counted = readings.into_iter().filter(|(sampled, _)| {
            matches!(sampled.role, Role::Count(_)) && sampled.choice.counts_between_samples()
        });
        let coverage = counted.filter_map(|(sampled, reading)| {
            let opened = sources
                .iter()
                .filter(|source| source.role == sampled.role)
                .count();
            let periods = self
                .setup
                .periods
                .as_ref()
                .filter(|periods| periods.event == sampled.id);
            let periods = periods.map_or(1, |periods| periods.usual.len());
            let so_far = self.intake.aggregator.sampled(sampled.id);
            let totals = Totals {
                is_timer: sampled.choice.is_timer(),
                counted: reading.count.saturating_add(so_far.on_whole_cpus),
                sampled: (so_far.by_tasks + so_far.on_whole_cpus)
                    .saturating_add(reading.lost.saturating_mul(sampled.period)),
                period: sampled.period,
                restarts: opened as u64 + self.intake.forks * (self.cpus * periods) as u64,
                user_time,
            };
            Some((sampled.id, totals.coverage(&sampled.choice.event)?))
        });
        let coverage = Vec::from_iter(coverage).into_iter();
        let in_this_session = coverage.map(|(event, so_far)| {
            let before = self.covered.insert(event, so_far).unwrap_or_default();
            let counted = so_far.counted.saturating_sub(before.counted);
            let sampled = so_far.sampled.saturating_sub(before.sampled);
            (event, Coverage { counted, sampled })
        });
        let coverage = Vec::from_iter(in_this_session);
        let missed = coverage.iter().filter_map(|&(event, coverage)| {
            let count = self.setup.event(event).count;
            let missed = coverage.counted.saturating_sub(coverage.sampled) / count;
            coverage.falls_short(count).then_some((event, missed))
        });
        (self.intake.aggregator).count_missed(&Vec::from_iter(missed));
        coverage
    }
}
