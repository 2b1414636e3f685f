//! Follows the time that the recorded processes spend in user space.
//!
//! A timer that may not sample the kernel still counts the kernel's time, so its samples can only be
//! held against `/proc`. That has nothing of a process that has gone, and so is read as tasks end.

use std::time::{Duration, Instant};

use host::Process;

/// After reading `/proc`, wait so many times as long as that took.
const REST: u32 = 100;

pub(crate) struct UserTime {
    at_start: Duration,
    since_start: Duration,
    not_before: Instant,
}

impl UserTime {
    pub fn start(processes: &[u32]) -> Self {
        Self {
            at_start: sum(processes),
            since_start: Duration::ZERO,
            not_before: Instant::now(),
        }
    }

    /// Like [`read`](Self::read), unless that has just been done.
    pub fn follow(&mut self, processes: impl FnOnce() -> Vec<u32>) {
        let began = Instant::now();
        if began >= self.not_before {
            self.read(&processes());
            self.not_before = began + began.elapsed() * REST;
        }
    }

    /// The most that the living `processes` have been seen to have used since the start.
    pub fn read(&mut self, processes: &[u32]) -> Duration {
        self.since_start = (self.since_start).max(sum(processes).saturating_sub(self.at_start));
        self.since_start
    }
}

/// It includes the children that the `processes` have waited for.
fn sum(processes: &[u32]) -> Duration {
    let found = processes.iter().copied().filter_map(Process::find);
    found.map(|process| process.user_time).sum()
}
