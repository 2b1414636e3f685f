//! Reads the processes again after a loss. A lost record may have been a mapping, an exec or an
//! exit, and samples would get the names of what was there before for the rest of the run.

use std::time::Instant;

use decode::{Change, ThreadId};

use crate::RingSource;
use crate::intake::Intake;

/// After reading, wait so many times as long as it took, or the reading would cause more loss.
const REST: u32 = 20;

#[derive(Default)]
pub(crate) struct Recovery {
    /// The losses that have been recovered from.
    lost: u64,
    not_before: Option<Instant>,
}

impl Recovery {
    pub fn run_if_needed(&mut self, source: &dyn RingSource, intake: &mut Intake) {
        let lost = intake.progress.lost();
        if lost == self.lost || self.not_before > Some(Instant::now()) {
            return;
        }
        let began = Instant::now();
        read_again(source, intake, intake.aggregator.latest());
        self.lost = lost;
        self.not_before = Some(began + began.elapsed() * REST);
    }
}

/// Replaces what is known of all processes from `time` on, after which no record may be missing.
pub(crate) fn read_again(source: &dyn RingSource, intake: &mut Intake, time: u64) {
    let known = intake.aggregator.processes();
    for &pid in known.iter().filter(|&&pid| source.has_gone(pid)) {
        intake
            .aggregator
            .change(time, ThreadId::main(pid), Change::Gone);
    }
    // A process that hides its mappings is better left as its records describe it.
    let processes = source.running(&known).into_iter();
    for process in processes.filter(|process| process.mappings().next().is_some()) {
        intake.running(&process, time);
    }
}
