//! Chooses how often timers tick for each read, by how long their threads live.

/// A thread should see so many ticks, since nothing is known of the time before its first.
const TICKS_OF_A_THREAD: u64 = 32;
/// Each tick is an interrupt. They are on average at least so many nanoseconds apart.
const SHORTEST_TICK: u64 = 125_000;
/// Faster ticks are wanted once so many threads have ended.
const ENDS_TO_JUDGE: u64 = 8;
/// Slower ticks are wanted only after so many nanoseconds of CPU time.
const TIME_TO_JUDGE: u64 = 2_000_000_000;
/// The period of an inherited timer cannot be changed. A thread that has had so many reads at that
/// one period should get timers of its own.
pub(super) const READS_AT_ONE_PERIOD: u32 = 128;

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The nanoseconds from one read to the next.
    read_period: u64,
    pub ticks_per_read: u32,
    /// The ticks, and the threads that have ended, since the last judgement.
    pub ticks: u64,
    pub ends: u64,
    /// Whether a thread has had too many reads at one period.
    pub is_outgrown: bool,
}

impl Pace {
    pub fn new(read_period: u64, ticks_per_read: u32) -> Self {
        Self {
            read_period,
            ticks_per_read,
            ticks: 0,
            ends: 0,
            is_outgrown: false,
        }
    }

    /// A period around that of the ticks.
    pub fn draw_period(self) -> u64 {
        let period = self.tick_period();
        fastrand::u64(period - period / 5..=period.saturating_add(period / 2))
    }

    /// The mean of the periods that are drawn.
    pub fn mean_period(self) -> u64 {
        self.tick_period() / 20 * 23
    }

    fn tick_period(self) -> u64 {
        self.read_period / u64::from(self.ticks_per_read)
    }

    /// The ticks per read for new timers, if those are wanted. There are so many `timers` now.
    pub fn judge(&mut self, timers: usize) -> Option<u32> {
        let reads = self.ticks / u64::from(self.ticks_per_read);
        // Opening a timer costs about as much as a read.
        if self.is_outgrown && reads >= 8 * timers as u64 {
            self.is_outgrown = false;
            return Some(self.ticks_per_read);
        }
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
            Pace { ticks, ends, ..new }.judge(2)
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
