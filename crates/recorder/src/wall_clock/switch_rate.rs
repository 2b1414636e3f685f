//! Whether every switch can be sampled.
//!
//! A sample at a switch costs the thread ten times as much as the switch's record. The period of an
//! inherited event cannot be changed, so two events are open, and the one for every switch is off
//! while switches are frequent.

use crate::setup::SWITCH_PERIOD;

/// The switches are counted for so many nanoseconds at a time.
const WINDOW: u64 = 250_000_000;
/// Every switch is sampled until a window has this many, and again once one has half as many.
const MOST_SWITCHES: u64 = 500;

/// How many samples the two events have taken.
#[derive(Clone, Copy, Default)]
pub(super) struct SwitchSamples {
    pub every: u64,
    pub some: u64,
}

pub(super) struct SwitchRate {
    samples_all: bool,
    window_began: u64,
    before_window: SwitchSamples,
}

impl SwitchRate {
    pub fn new(now: u64) -> Self {
        Self {
            samples_all: true,
            window_began: now,
            before_window: SwitchSamples::default(),
        }
    }

    pub fn samples_all(&self) -> bool {
        self.samples_all
    }

    /// Whether to sample every switch from now on, if that is to change.
    pub fn check(&mut self, now: u64, taken: SwitchSamples) -> Option<bool> {
        let before = self.before_window;
        let switches = (taken.every - before.every).max((taken.some - before.some) * SWITCH_PERIOD);
        let is_over = now >= self.window_began + WINDOW;
        let samples_all = match self.samples_all {
            true => switches <= MOST_SWITCHES,
            false => is_over && switches <= MOST_SWITCHES / 2,
        };
        let has_changed = std::mem::replace(&mut self.samples_all, samples_all) != samples_all;
        if is_over || has_changed {
            (self.window_began, self.before_window) = (now, taken);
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
        let mut check = |now, every, some| rate.check(now, SwitchSamples { every, some });
        assert_eq!(check(WINDOW, 400, 12), None);
        assert_eq!(check(WINDOW + 1, 800, 25), None);
        assert_eq!(check(WINDOW + 2, 1000, 32), Some(false));
        assert_eq!(check(3 * WINDOW, 1000, 200), None);
        assert_eq!(check(3 * WINDOW + 1, 1000, 200), None);
        assert_eq!(check(4 * WINDOW, 1000, 204), Some(true));
    }
}
