//! Whether every switch can be sampled.
//!
//! A sample at a switch costs the thread ten times as much as the switch's record. The period of an
//! inherited event cannot be changed, so two events are open, and the dense one is off while
//! switches are frequent.

use decode::{EVERY_SWITCH, SOME_SWITCHES};

/// The period of the sparse event. It is a prime, so as not to fall in step with a loop's waits.
pub(super) const ONE_IN: u64 = 31;
/// The switches are counted for so many nanoseconds at a time.
const WINDOW: u64 = 250_000_000;
/// Every switch is sampled until a window has this many, and again once one has half as many.
const MOST_SWITCHES: u64 = 500;

pub(super) struct SwitchRate {
    samples_all: bool,
    window_began: u64,
    /// The samples of the dense and the sparse event before the window.
    taken_before: [u64; 2],
}

impl SwitchRate {
    pub fn new(now: u64) -> Self {
        Self {
            samples_all: true,
            window_began: now,
            taken_before: [0; 2],
        }
    }

    pub fn samples_all(&self) -> bool {
        self.samples_all
    }

    /// Whether to sample every switch from now on, if that is to change.
    pub fn check(&mut self, now: u64, taken: &[u64]) -> Option<bool> {
        let taken = [taken[EVERY_SWITCH], taken[SOME_SWITCHES]];
        let [dense, sparse] = [0, 1].map(|event| taken[event] - self.taken_before[event]);
        let switches = dense.max(sparse * ONE_IN);
        let is_over = now >= self.window_began + WINDOW;
        let samples_all = match self.samples_all {
            true => switches <= MOST_SWITCHES,
            false => is_over && switches <= MOST_SWITCHES / 2,
        };
        let has_changed = std::mem::replace(&mut self.samples_all, samples_all) != samples_all;
        if is_over || has_changed {
            (self.window_began, self.taken_before) = (now, taken);
        }
        has_changed.then_some(samples_all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_ends_dense_sampling_at_once_and_a_quiet_window_brings_it_back() {
        let mut rate = SwitchRate::new(0);
        assert_eq!(rate.check(WINDOW, &[0, 400, 12]), None);
        assert_eq!(rate.check(WINDOW + 1, &[0, 800, 25]), None);
        assert_eq!(rate.check(WINDOW + 2, &[0, 1000, 32]), Some(false));
        assert_eq!(rate.check(3 * WINDOW, &[0, 1000, 200]), None);
        assert_eq!(rate.check(3 * WINDOW + 1, &[0, 1000, 200]), None);
        assert_eq!(rate.check(4 * WINDOW, &[0, 1000, 204]), Some(true));
    }
}
