//! How much an event's samples should add up to.
//!
//! A task starts a period of its own on each CPU, and what it has of an unfinished one when it
//! ends is never sampled. That gap is measured here, so that the user can be told of it.

use std::time::Duration;

use profile::{Coverage, Event};

/// How far the kernel's split of CPU time into user and system, by clock ticks, may be off.
const USER_TIME_ERROR: u64 = 50_000_000;
/// While a virtual CPU waits for its host, the timer counts on and cannot fire. The program does
/// not run then either, so a gap of this size hides nothing.
const STOLEN_TIME: u64 = 250_000_000;

/// The CPU time that the recorded processes have used while they were sampled.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// In user space.
    pub user: Duration,
    /// The least that their events must have counted, where that is known.
    pub visible: Option<Duration>,
}

/// What is known of one event at the end of a session.
#[derive(Clone, Copy)]
pub(crate) struct Totals {
    pub is_timer: bool,
    /// The event's final count.
    pub counted: u64,
    /// What the samples stand for.
    pub sampled: u64,
    pub period: u64,
    /// The number of times that a task may have begun a period of its own.
    pub restarts: u64,
    /// The most that the samples which full rings lost can stand for.
    pub lost: u64,
    pub user_time: Option<Duration>,
    pub whole_cpus: WholeCpus,
}

/// What the events on whole CPUs sampled and lost, in the event's unit.
#[derive(Clone, Copy, Default)]
pub(crate) struct WholeCpus {
    pub own: u64,
    pub strangers: u64,
    pub lost: u64,
}

impl WholeCpus {
    fn since(self, before: Self) -> Self {
        Self {
            own: self.own.saturating_sub(before.own),
            strangers: self.strangers.saturating_sub(before.strangers),
            lost: self.lost.saturating_sub(before.lost),
        }
    }

    /// A lost sample does not tell whose it was, so losses are divided as the other samples are.
    fn own_loss(self) -> u64 {
        let received = self.own.saturating_add(self.strangers).max(1);
        (self.lost as f64 * self.own as f64 / received as f64) as u64
    }
}

impl Totals {
    /// What has been added since the totals were `before`.
    pub fn since(self, before: Self) -> Self {
        let user_times = self.user_time.zip(before.user_time);
        Self {
            counted: self.counted.saturating_sub(before.counted),
            sampled: self.sampled.saturating_sub(before.sampled),
            restarts: self.restarts.saturating_sub(before.restarts),
            lost: self.lost.saturating_sub(before.lost),
            user_time: user_times.map(|(now, before)| now.saturating_sub(before)),
            whole_cpus: self.whole_cpus.since(before.whole_cpus),
            ..self
        }
    }

    /// The most that the tasks can have had of unfinished periods.
    pub fn unfinished(&self) -> u64 {
        self.restarts.saturating_mul(self.period)
    }

    /// `None` if the amount that `event` could have sampled cannot be told.
    pub fn coverage(&self, event: &Event) -> Option<Coverage> {
        let counted = self.counted.saturating_add(self.whole_cpus.own_loss());
        // The clock counts all CPU time, whichever part of it may be sampled. User time can also
        // be that of a child which was there before we attached.
        let amount = match (self.is_timer, event.excludes_kernel, event.excludes_user) {
            (true, true, _) => {
                let user_time = (self.user_time?.as_nanos() as u64).min(counted);
                match user_time.saturating_sub(self.sampled) > USER_TIME_ERROR {
                    true => user_time,
                    false => user_time.min(self.sampled),
                }
            }
            (true, _, true) => return None,
            _ => counted,
        };
        let sampled = self.sampled;
        let gap = self.unfinished().saturating_add(self.lost);
        let explained = amount.min(sampled.saturating_add(gap));
        // A gap that short tasks cannot explain counts only if it is too large to be noise.
        let certain = amount.saturating_sub(if self.is_timer { STOLEN_TIME } else { 0 });
        let is_large = certain.saturating_sub(sampled) > certain / 5;
        let counted = if is_large {
            explained.max(certain)
        } else {
            explained
        };
        Some(Coverage { counted, sampled })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The milliseconds that a timer of 1 ms should have sampled.
    fn counted(
        event: &Event,
        clock: u64,
        user: Option<u64>,
        samples: u64,
        restarts: u64,
    ) -> Option<u64> {
        let totals = Totals {
            is_timer: true,
            counted: clock * MS,
            sampled: samples * MS,
            period: MS,
            restarts,
            lost: 0,
            user_time: user.map(Duration::from_millis),
            whole_cpus: WholeCpus::default(),
        };
        Some(totals.coverage(event)?.counted / MS)
    }

    #[test]
    fn a_small_gap_counts_only_if_short_tasks_explain_it() {
        let timer = Event::default();
        assert_eq!(counted(&timer, 200, None, 5, 1280), Some(200));
        assert_eq!(counted(&timer, 200, None, 140, 2), Some(142));
        assert_eq!(counted(&timer, 60_000, None, 57_000, 2), Some(57_002));
        assert_eq!(counted(&timer, 5000, None, 1000, 2), Some(4750));
    }

    #[test]
    fn losses_on_whole_cpus_are_shared_with_the_strangers() {
        let totals = Totals {
            is_timer: true,
            counted: 300 * MS,
            sampled: 300 * MS,
            period: MS,
            restarts: 0,
            lost: 400 * MS,
            user_time: None,
            whole_cpus: WholeCpus {
                own: 300 * MS,
                strangers: 100 * MS,
                lost: 400 * MS,
            },
        };
        let coverage = totals.coverage(&Event::default()).unwrap();
        assert_eq!((coverage.counted, coverage.sampled), (600 * MS, 300 * MS));
    }

    #[test]
    fn user_samples_are_held_against_user_time() {
        let timer = Event {
            excludes_kernel: true,
            ..Event::default()
        };
        assert_eq!(counted(&timer, 900, Some(150), 0, 1000), Some(150));
        assert_eq!(counted(&timer, 900, Some(150), 110, 1000), Some(110));
        assert_eq!(counted(&timer, 900, None, 0, 1000), None);
        assert_eq!(counted(&timer, 60, Some(150), 0, 1000), Some(60));
    }
}
