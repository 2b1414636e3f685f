//! Random moments at which to look at threads, for those who may not sample switches.

use decode::ThreadId;
use fastrand::Rng;

/// There is one moment in so many nanoseconds.
const SPACING: u64 = 2_500_000;
const THREADS_AT_A_MOMENT: usize = 2;
/// A moment that is so long past is left out. Waits that have lasted since are asked about anyway.
const MOST_LATE: u64 = 20_000_000;

/// A look that counts only if one wait lasts from `moment` until the look is over. When the looking
/// thread gets a CPU depends on the program, and the moment does not.
#[derive(Clone, Copy, Debug)]
pub(super) struct Look {
    pub thread: ThreadId,
    pub moment: u64,
    /// The mean time between two looks at the thread.
    pub stands_for: u64,
}

#[derive(Debug)]
pub(super) struct Moments {
    pub threads: Vec<ThreadId>,
    next: u64,
    random: Rng,
}

impl Moments {
    pub fn new(random: Rng) -> Self {
        Self {
            threads: Vec::new(),
            next: 0,
            random,
        }
    }

    /// The next moment, if there is a thread to look at.
    pub fn next(&self) -> Option<u64> {
        (!self.threads.is_empty()).then_some(self.next)
    }

    /// The looks whose moments have come by `now`.
    pub fn due(&mut self, now: u64) -> Vec<Look> {
        if self.next + MOST_LATE < now {
            self.draw_after(now);
        }
        let mut looks = Vec::new();
        while let Some(moment) = self.next().filter(|&moment| moment <= now) {
            let chosen = (self.random).choose_multiple(&self.threads, THREADS_AT_A_MOMENT);
            let stands_for = SPACING * self.threads.len() as u64 / chosen.len() as u64;
            looks.extend(chosen.into_iter().map(|&thread| Look {
                thread,
                moment,
                stands_for,
            }));
            self.draw_after(moment);
        }
        looks
    }

    fn draw_after(&mut self, time: u64) {
        self.next = (time / SPACING + 1) * SPACING + self.random.u64(..SPACING);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_stand_for_each_threads_time_in_any_part_of_a_paced_loop() {
        let mut moments = Moments::new(Rng::with_seed(1));
        moments.threads = Vec::from_iter((1..=5).map(ThreadId::main));
        let looks = (0..100_000).flat_map(|ms| moments.due(ms * 1_000_000));
        let hits = looks.filter(|look| look.thread.tid == 5 && look.moment % SPACING < SPACING / 4);
        let seconds = hits.map(|look| look.stands_for).sum::<u64>() as f64 / 1e9;
        assert!((23.5..26.5).contains(&seconds), "{seconds}");
    }
}
