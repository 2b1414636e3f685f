//! Tells the turns of the recording's tasks, and carries out their remedies for short ones.

use std::time::Duration;

use super::Counting;
use crate::Reach;
use crate::drain::Drains;
use crate::turns::{Activity, Events, timed_turn};

impl Counting {
    pub(super) fn judge_tasks(&mut self, drains: &Drains) {
        // The exec of a command turns the first period on, so the turns must wait for that.
        let Some(thread) = self.turns.take_if(|_| self.intake.has_mappings) else {
            return;
        };
        thread.begin();
        let (mut turns, now) = (thread.turns(), self.began.elapsed());
        let (aggregator, periods) = (&self.intake.aggregator, &turns.periods);
        let sampled = aggregator.sampled(periods.event);
        let counts = (sampled.by_tasks + sampled.on_whole_cpus) as f64 / periods.count as f64;
        let activity = Activity {
            forks: self.intake.forks,
            threads: aggregator.threads(),
            sampled: periods.interval.mul_f64(counts),
        };
        if turns.judge(now, activity) {
            // No timer is on for a moment.
            perf::without_preemption(|| turns.change_remedy(now, self));
        }
        drains.watch_for_tasks(turns.watches_for_tasks(now));
        drop(turns);
        self.turns = Some(thread);
    }
}

impl Events for Counting {
    fn take_turn(&mut self, period: u64, reach: Reach) -> Duration {
        timed_turn(&*self.source, period, reach)
    }

    fn open_whole_cpus(&mut self) -> bool {
        let processes = self.intake.aggregator.processes();
        if self.source.open_whole_cpus(&processes).is_err() {
            return false;
        }
        self.learn_sources();
        let sources = self.source.sources().into_iter();
        let opened = sources
            .filter(|source| source.sees_strangers)
            .map(|source| source.id);
        // Samples of the sources that were closed last may still be on their way.
        self.whole_cpu_sources.swap(0, 1);
        for old in std::mem::replace(&mut self.whole_cpu_sources[0], opened.collect()) {
            self.decoder.remove_source(old);
        }
        (self.intake.aggregator).expect_strangers(self.whole_cpu_sources.concat());
        true
    }

    fn close_whole_cpus(&mut self) {
        self.source.close_whole_cpus();
    }
}
