//! Connects the turns to the recording's events.

use std::time::Duration;

use super::Counting;
use crate::turns::{Activity, Events};
use crate::{Reach, clock};

impl Counting {
    pub(super) fn look_needs_records(&self) -> bool {
        (self.turns.as_ref()).is_some_and(|turns| turns.needs_records(self.began.elapsed()))
    }

    pub(super) fn look_at_turns(&mut self) {
        let Some(mut turns) = self
            .turns
            .take_if(|turns| turns.next_look <= self.began.elapsed())
        else {
            return;
        };
        let (aggregator, periods) = (&self.intake.aggregator, &turns.periods);
        let sampled = aggregator.sampled(periods.event);
        let counts = (sampled.by_tasks + sampled.on_whole_cpus) as f64 / periods.count as f64;
        let activity = Activity {
            forks: self.intake.forks,
            // The exec of a command turns the first period on, so the turns must wait for that.
            threads: if self.intake.has_mappings {
                aggregator.threads()
            } else {
                0
            },
            sampled: periods.interval.mul_f64(counts),
        };
        // No timer is on between two turns. A thread that lost its CPU there could wait behind
        // hundreds of busy ones, and nothing would count their time.
        perf::without_preemption(|| turns.look(self.began.elapsed(), activity, self));
        self.turns = Some(turns);
    }
}

impl Events for Counting {
    fn take_turn(&mut self, period: u64, reach: Reach) -> Duration {
        let before = clock::thread_time();
        // An event whose CPU has gone refuses this, and has nothing to sample.
        let _ = self.source.take_turn(period, reach);
        Duration::from_nanos(clock::thread_time() - before)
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
