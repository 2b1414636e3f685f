//! Samples the stacks of wakers only while the profiled threads make few wake-ups.

use decode::Role;

use crate::RingSource;

/// The wake-ups are counted for so many nanoseconds at a time.
const WINDOW: u64 = 250_000_000;
/// Stacks are sampled until a window has this many, and again once one has half as many.
const MOST_WAKINGS: u64 = 750;

pub(super) struct WakingStacks {
    pub role: Role,
    is_on: bool,
    /// When the window began, and the wake-ups until then.
    window: (u64, u64),
}

impl WakingStacks {
    pub fn new(role: Role, now: u64) -> Self {
        Self {
            role,
            is_on: true,
            window: (now, 0),
        }
    }

    pub fn update(&mut self, now: u64, wakings: u64, source: &dyn RingSource) {
        let (is_over, in_window) = (now >= self.window.0 + WINDOW, wakings - self.window.1);
        let is_calm = match self.is_on {
            true => in_window <= MOST_WAKINGS,
            false => is_over && in_window <= MOST_WAKINGS / 2,
        };
        if is_over || is_calm != self.is_on {
            self.window = (now, wakings);
        }
        // If this fails, more or fewer wakers have their functions than were meant to.
        let _ = match (std::mem::replace(&mut self.is_on, is_calm), is_calm) {
            (true, false) => source.retire(self.role),
            (false, true) => source.revive(self.role),
            _ => Ok(()),
        };
    }
}
