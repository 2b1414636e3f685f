//! Holds the samples of a session against what the kernel has counted.

use std::sync::atomic::Ordering;
use std::time::Duration;

use decode::{Missed, Role};
use perf::Reading;
use profile::{Coverage, EventId};

use super::Counting;
use crate::coverage::{Totals, Usage, WholeCpus};
use crate::setup::SampledEvent;

impl Counting {
    /// Reads each event's count at the end of a session, and the losses that no record has reported.
    /// What was counted and not sampled goes to `[not sampled]`, if it is enough to mislead.
    /// `usage` is that of the whole run, at its end.
    pub(super) fn close_books(&mut self, usage: Option<Usage>) -> Vec<(EventId, Coverage)> {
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
        let usage = usage.filter(|_| self.earlier_totals.is_empty());
        let user_time = usage.map(|usage| usage.user).or_else(|| {
            Some(
                self.user_time
                    .as_mut()?
                    .read(&self.intake.aggregator.processes()),
            )
        });
        // The threads' clocks miss no time.
        let counted = readings.into_iter().filter(|(sampled, _)| {
            matches!(sampled.role, Role::Count(_)) && sampled.choice.counts_between_samples()
        });
        let totals =
            counted.map(|(event, reading)| (event.id, self.totals(event, reading, user_time)));

        let (mut coverage, mut missed) = (Vec::new(), Vec::new());
        for (id, so_far) in Vec::from_iter(totals) {
            let sampled = self.setup.sampled(id);
            let event = &sampled.choice.event;
            // Whole CPUs count only their samples, which may be of user space alone.
            let sees_all = !(event.excludes_kernel || event.excludes_user)
                || self.intake.aggregator.sampled(id).on_whole_cpus == 0;
            if let Some(visible) = usage.and_then(|usage| usage.visible)
                && let Some(escapes) = &mut self.intake.escapes
                && so_far.is_timer
                && sees_all
            {
                let counted = Duration::from_nanos(so_far.counted);
                escapes.add_overlooked(visible, counted, sampled, &mut self.intake.aggregator);
            }
            let before = self.earlier_totals.insert(id, so_far);
            let totals = before.map_or(so_far, |before| so_far.since(before));
            if let Some(covered) = totals.coverage(event) {
                let counts = covered.counted.saturating_sub(covered.sampled) / event.count;
                let unfinished = counts.min(totals.unfinished() / event.count);
                missed.extend(covered.falls_short(event.count).then_some(Missed {
                    event: id,
                    unfinished,
                    lost: counts - unfinished,
                }));
                coverage.push((id, covered));
            }
        }
        self.intake.aggregator.count_missed(&missed);
        coverage
    }

    /// The totals of `event` since the recording began.
    fn totals(
        &self,
        event: &SampledEvent,
        reading: Reading,
        user_time: Option<Duration>,
    ) -> Totals {
        let sources = self.source.sources().into_iter();
        let opened = sources.filter(|source| source.role == event.role && !source.sees_strangers);
        let periods = self
            .setup
            .periods
            .as_ref()
            .filter(|periods| periods.event == event.id);
        let of_a_task = self.cpus * periods.map_or(1, |periods| periods.usual.len());
        let sampled = self.intake.aggregator.sampled(event.id);
        // Periods that a full ring lost are missing from the profile. Those that the timer skipped
        // while its CPU was stolen are not.
        let (lost, skipped) = if self.may_have_lost {
            (reading.lost, 0)
        } else {
            (0, reading.lost)
        };
        let lost_on_whole_cpus = reading.lost_among_strangers.min(lost);
        let usual = periods.into_iter().flat_map(|periods| &periods.usual);
        let longest_period = usual.copied().max().unwrap_or(event.period);
        // The kernel counts a thread for each source that samples it, and so for some twice.
        let repeats = sampled.repeated as f64 / sampled.by_tasks.max(1) as f64;
        let count = (reading.count).saturating_sub((reading.count as f64 * repeats) as u64);
        Totals {
            is_timer: event.choice.is_timer(),
            counted: count.saturating_add(sampled.on_whole_cpus),
            sampled: (sampled.by_tasks - sampled.repeated + sampled.on_whole_cpus)
                .saturating_add(skipped.saturating_mul(event.period)),
            period: event.period,
            restarts: opened.count() as u64 + self.intake.forks_with_own_events * of_a_task as u64,
            lost: lost.saturating_mul(longest_period),
            user_time,
            whole_cpus: WholeCpus {
                own: sampled.on_whole_cpus,
                strangers: sampled.of_strangers,
                lost: lost_on_whole_cpus.saturating_mul(event.period),
            },
        }
    }
}
