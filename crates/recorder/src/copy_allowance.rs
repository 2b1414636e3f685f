//! Keeps the copies of stacks within what can be unwound, where nothing bounds an event's rate.
//!
//! Beyond the allowance a sample loses its copy as it is drained. It still counts, with as much of
//! its stack as frame pointers give.

use std::time::Instant;

/// So many copies are kept at once, and twice as many in a second.
const BURST: f64 = 5000.0;
const HZ: f64 = 2.0 * BURST;

#[derive(Debug)]
pub(crate) struct CopyAllowance {
    left: f64,
    updated: Instant,
}

impl CopyAllowance {
    pub fn new(now: Instant) -> Self {
        Self {
            left: BURST,
            updated: now,
        }
    }

    /// Whether so many more `samples` keep their copies. They are not divided, so the allowance can
    /// run into debt.
    pub fn grants(&mut self, samples: usize, now: Instant) -> bool {
        let passed = now.saturating_duration_since(self.updated);
        (self.left, self.updated) = (BURST.min(self.left + passed.as_secs_f64() * HZ), now);
        let is_granted = self.left > 0.0;
        self.left -= if is_granted { samples as f64 } else { 0.0 };
        is_granted
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_modest_rate_keeps_all_copies_and_a_flood_only_its_allowance() {
        for (per_ms, expected) in [(9, 9000..=9000), (400, 14_000..=16_000)] {
            let start = Instant::now();
            let mut allowance = CopyAllowance::new(start);
            let granted =
                (0..1000).filter(|&ms| allowance.grants(per_ms, start + Duration::from_millis(ms)));
            assert!(expected.contains(&(granted.count() * per_ms)));
        }
    }
}
