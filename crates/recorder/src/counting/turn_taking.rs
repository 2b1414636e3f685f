//! Connects the turns to the recording's events.

use std::time::Duration;

use super::Counting;
use crate::clock;
use crate::turns::{Activity, Events};

impl Counting {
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
        turns.look(self.began.elapsed(), activity, self);
        self.turns = Some(turns);
    }
}

impl Events for Counting {
    fn take_turn(&mut self, period: u64) -> Duration {
        let before = clock::thread_time();
        // An event whose CPU has gone refuses this, and has nothing to sample.
        let _ = self.source.take_turn(period);
        Duration::from_nanos(clock::thread_time() - before)
    }

    fn open_whole_cpus(&mut self) -> bool {
        let processes = self.intake.aggregator.processes();
        let Ok(left_out) = self.source.open_whole_cpus(&processes) else {
            return false;
        };
        self.learn_sources();
        let sources = self.source.sources().into_iter();
        let with_strangers = sources.filter(|source| source.sees_strangers);
        (self.intake.aggregator).expect_strangers(with_strangers.map(|source| source.id), left_out);
        true
    }

    fn close_whole_cpus(&mut self) {
        self.source.close_whole_cpus();
    }
}
