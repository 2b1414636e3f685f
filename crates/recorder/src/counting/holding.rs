//! Decides when samples may wait in the draining thread, to be counted many at a time.
//!
//! Only samples ever wait, and at most until the next checkpoint. They do not wait while counting
//! them reads something that may have changed by then.

use perf::Stacks;

use super::Counting;
use crate::drain::{Drains, WORTH_A_PASS};
use crate::escapes::Escapes;

/// Some hundreds of copies of stacks.
const MOST_BYTES_OF_COPIES: usize = 2 << 20;
/// So many new tasks between two checkpoints wake the draining thread more often than a timer would.
const MANY_TASKS: u64 = 64;
/// With so many flat samples a second, a ring lasts half a second.
const SLOW_HZ: f64 = 20_000.0;

impl Counting {
    pub(super) fn hold_after_pass(&self, drains: &Drains) {
        self.hold(drains, self.samples_can_wait());
    }

    /// A batch's first samples come soon, since each process's cgroup may be read with them.
    pub(super) fn hold_at_start_of_batch(&self, drains: &Drains) {
        self.hold(drains, false);
    }

    /// Only a ring of small samples at a known rate is sure to last while nobody waits for it.
    pub(super) fn note_exits(&mut self, drains: &Drains) {
        let forks = self.intake.forks;
        let new = forks - std::mem::replace(&mut self.forks_at_checkpoint, forks);
        let is_slow = self.setup.stacks == Stacks::None
            && self.setup.nominal_hz().is_some_and(|hz| hz <= SLOW_HZ);
        drains.set_amid_exits(new >= MANY_TASKS && is_slow && !self.setup.scope.is_per_cpu());
    }

    fn hold(&self, drains: &Drains, can_wait: bool) {
        // With several threads, the changes of one would wait for the passes of the others.
        let holds = drains.is_one_thread() && (can_wait || self.session_timer.is_some());
        drains.hold_samples(match self.setup.stacks {
            _ if !holds => 0,
            Stacks::Copy { .. } => MOST_BYTES_OF_COPIES,
            _ => WORTH_A_PASS,
        });
    }

    fn samples_can_wait(&self) -> bool {
        let intake = &self.intake;
        let reads_processes = self.wall_clock.is_some()
            || self.tracing.is_some()
            || intake.has_runtimes()
            || intake.aggregator.has_waiting_changes()
            || intake.escapes.as_ref().is_some_and(Escapes::follows_any)
            || self.user_time.is_some() && intake.forks > 0;
        // Both a trial and a remedy for short tasks are costly, and end with a pass.
        let has_remedy = (self.turns.as_ref()).is_some_and(|thread| thread.turns().has_remedy());
        !(reads_processes || has_remedy || self.setup.trial.is_some())
    }
}
