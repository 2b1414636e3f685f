//! Chooses how often timers tick for each read, by how long their threads live.

/// A thread should see so many ticks, since nothing is known of the time before its first.
const TICKS_OF_A_THREAD: u64 = 32;
/// Each tick is an interrupt. They are on average at least so many nanoseconds apart.
const SHORTEST_TICK: u64 = 125_000;
/// Faster ticks are wanted once so many threads have ended.
const ENDS_TO_JUDGE: u64 = 8;
/// Slower ticks are wanted only after so many nanoseconds of CPU time.
const TIME_TO_JUDGE: u64 = 2_000_000_000;

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The nanoseconds from one read to the next.
    read_period: u64,
    pub ticks_per_read: u32,
    /// The ticks, and the threads that have ended, since the last judgement.
    pub ticks: u64,
    pub ends: u64,
}

impl Pace {
    pub fn new(read_period: u64, ticks_per_read: u32) -> Self {
        Self {
            read_period,
            ticks_per_read,
            ticks: 0,
            ends: 0,
        }
    }

    pub fn tick_period(self) -> u64 {
        self.read_period / u64::from(self.ticks_per_read)
    }

    /// The ticks per read that would suit the threads, if those differ enough from the present.
    pub fn judge(&mut self) -> Option<u32> {
        let time = self.ticks.saturating_mul(self.tick_period());
        let life = time.checked_div(self.ends).unwrap_or(u64::MAX);
        let tick = (life / TICKS_OF_A_THREAD).max(SHORTEST_TICK);
        let wanted = (self.read_period / tick).clamp(1, 1 << 16) as u32;
        let is_faster = self.ends >= ENDS_TO_JUDGE && wanted >= 2 * self.ticks_per_read;
        if !is_faster && time < TIME_TO_JUDGE {
            return None;
        }
        let is_slower = wanted <= self.ticks_per_read / 4 || self.ends == 0;
        (self.ticks, self.ends) = (0, 0);
        ((is_faster || is_slower) && wanted != self.ticks_per_read).then_some(wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_fast_only_while_threads_are_short() {
        let judge = |ticks_per_read, ticks, ends| {
            let new = Pace::new(1_000_000, ticks_per_read);
            Pace { ticks, ends, ..new }.judge()
        };
        assert_eq!(judge(1, 0, 7), None);
        assert_eq!(judge(1, 0, 8), Some(8));
        assert_eq!(judge(1, 100, 10), Some(3));
        assert_eq!(judge(1, 5000, 100), None);
        assert_eq!(judge(8, 16_000, 2000), None);
        assert_eq!(judge(8, 15_000, 0), None);
        assert_eq!(judge(8, 16_000, 10), Some(1));
        assert_eq!(judge(2, 4000, 0), Some(1));
    }
}
