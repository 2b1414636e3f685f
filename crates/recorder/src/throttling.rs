//! Tells the throttling that misses work from the throttling of idle CPUs.
//!
//! The kernel pauses an event that fires too often between two clock ticks, until the next tick.
//! An idle CPU has no ticks, so there any rate reaches the limit in the end. The last sample of such
//! a series can also fall in a task that has just woken, but then the next tick is near.

use std::collections::HashMap;

/// Nanoseconds for two of the slowest ticks. A rate that is too high is throttled at each tick.
const SOON: u64 = 25_000_000;

#[derive(Debug, Default)]
pub(crate) struct Throttling {
    /// When each source was last throttled in a task.
    latest: HashMap<u64, u64>,
}

impl Throttling {
    /// Notes that `source` was throttled at `time`, while the process `pid` ran.
    pub fn misses_work(&mut self, source: u64, pid: u32, time: u64) -> bool {
        let is_soon = |before: u64| time.saturating_sub(before) <= SOON;
        pid != 0 && self.latest.insert(source, time).is_some_and(is_soon)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repeated_throttling_of_tasks_misses_work() {
        let mut throttling = Throttling::default();
        let mut at = |pid, ms: u64| throttling.misses_work(1, pid, ms * 1_000_000);
        assert!(!at(0, 10) && !at(0, 20), "an idle CPU");
        assert!(!at(7, 30) && !at(7, 130), "a task that wakes on it");
        assert!(at(7, 134));
    }
}
