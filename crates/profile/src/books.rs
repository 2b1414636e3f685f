//! The books of a recording: samples received = samples attributed + samples unplaced.
//!
//! They count real samples. A profile's counts differ from those where a sample's period is not
//! its event's count.

use std::collections::{BTreeMap, BTreeSet};

use crate::EventId;

/// Why a sample that arrived could not be attributed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unplaced {
    /// The process had nothing mapped at the address.
    NoMapping,
    /// Nothing is known of the process.
    TaskUnknown,
    /// The sample was taken in a guest or in the hypervisor.
    GuestMode,
    /// The record was malformed, or OProfile dropped it for a reason of its own.
    Other,
}

/// How many events happened, beside how many the samples stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The event's final count.
    pub counted: u64,
    /// The samples received in the same runs, times the period.
    pub sampled: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Books {
    pub received: u64,
    pub unplaced: BTreeMap<Unplaced, u64>,
    /// Records that the kernel dropped because a ring was full.
    pub lost_by_kernel: u64,
    /// Buffer overflows of the kernel driver that OProfile used before 1.0.
    pub driver_overflows: u64,
    /// Names of the events that the kernel throttled.
    pub throttled: BTreeSet<String>,
    pub coverage: BTreeMap<EventId, Coverage>,
}

impl Books {
    pub fn unplaced_total(&self) -> u64 {
        self.unplaced
            .values()
            .fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The samples that were taken in a guest or in the hypervisor. No code of this system ran then.
    pub fn outside(&self) -> u64 {
        let outside = self.unplaced.get(&Unplaced::GuestMode);
        outside.copied().unwrap_or(0)
    }

    /// Whether losses exceed 0.01% of the samples, from where OProfile warns.
    pub fn losses_matter(&self) -> bool {
        let unplaced = self.unplaced_total() - self.outside();
        unplaced.saturating_add(self.lost_by_kernel) > self.received / 10_000
    }

    /// Adds `other`, whose event `i` is `events[i]` here.
    pub(crate) fn add(&mut self, other: &Books, events: &[EventId]) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        add(&mut self.received, other.received);
        add(&mut self.lost_by_kernel, other.lost_by_kernel);
        add(&mut self.driver_overflows, other.driver_overflows);
        for (&reason, &count) in &other.unplaced {
            add(self.unplaced.entry(reason).or_default(), count);
        }
        self.throttled.extend(other.throttled.iter().cloned());
        for (event, more) in &other.coverage {
            let sum = self.coverage.entry(events[event.0 as usize]).or_default();
            add(&mut sum.counted, more.counted);
            add(&mut sum.sampled, more.sampled);
        }
    }
}

/// From this amount on, even a small share is worth a warning. It is 20 ms of the timer.
const NOTICEABLE: u64 = 20_000_000;

impl Coverage {
    /// Whether so much went unsampled that the profile misleads. An inherited event restarts its
    /// period in each new task, so tasks shorter than the period are missed with no loss reported.
    pub fn falls_short(&self, period: u64) -> bool {
        let missing = self.counted.saturating_sub(self.sampled);
        let one_in = if missing >= NOTICEABLE { 33 } else { 5 };
        missing > self.counted / one_in && missing / period.max(1) >= 20
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_in_a_guest_or_the_hypervisor_are_no_loss() {
        let unplaced = |reason| Books {
            received: 1000,
            unplaced: [(reason, 100)].into(),
            ..Books::default()
        };
        assert!(!unplaced(Unplaced::GuestMode).losses_matter());
        assert!(unplaced(Unplaced::NoMapping).losses_matter());
    }
}
