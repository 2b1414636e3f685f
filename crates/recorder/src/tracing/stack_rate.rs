//! Which calls get their stacks.
//!
//! A stack costs the program several times as much as a call's entry and return. So in a flood of
//! calls, two events with longer periods take turns. Each counts only in its own turns, which end
//! at random moments. So neither stays in step with a loop, and each call has the same chance.

use std::time::Duration;

use fastrand::Rng;

pub(super) const EVERY_CALL: u64 = 1;
/// The periods for a light flood and for a heavy one.
pub(super) const PERIODS: [[u64; 2]; 2] = [[7, 11], [97, 127]];
/// So many calls a second all get their stacks, also if those of a second come at once.
const MOST_STACKS: f64 = 20_000.0;
/// Calls a second from which a flood is heavy.
const HEAVY_HZ: f64 = 90_000.0;
/// More stacks than this are not taken in a second, by a few threads that do nothing but call.
const FASTEST_HZ: f64 = 400_000.0;
/// The seconds of a turn.
const TURN: std::ops::Range<f64> = 0.005..0.04;
/// The part of a flood's rate that is left after a calm turn. A flood is likely to return.
const DECAY: f64 = 0.7;

pub(super) struct StackRate {
    pub period: u64,
    /// How many more stacks may be taken at once.
    allowance: f64,
    recent_hz: f64,
    random: Rng,
}

impl StackRate {
    pub fn new(random: Rng) -> Self {
        Self {
            period: EVERY_CALL,
            allowance: MOST_STACKS,
            recent_hz: 0.0,
            random,
        }
    }

    /// The time until the next [`update`](Self::update).
    pub fn next_turn(&mut self) -> Duration {
        Duration::from_secs_f64(match self.period {
            EVERY_CALL => TURN.start.max(self.allowance / FASTEST_HZ),
            _ => TURN.start + self.random.f64() * (TURN.end - TURN.start),
        })
    }

    /// Chooses the period for the next turn, after one that `lasted` so long and had so many `calls`.
    /// If it `has_lost` stacks, the recorder is behind, and any rate counts as a flood for a while.
    pub fn update(&mut self, lasted: Duration, calls: u64, has_lost: bool) {
        let (seconds, calls) = (lasted.as_secs_f64(), calls as f64);
        let left = self.allowance + seconds * MOST_STACKS - calls / self.period as f64;
        self.allowance = left.clamp(0.0, MOST_STACKS);
        self.recent_hz = (calls / seconds).max(self.recent_hz * DECAY);
        if has_lost {
            (self.allowance, self.recent_hz) = (0.0, self.recent_hz.max(HEAVY_HZ));
        }
        let is_flood = match self.period {
            EVERY_CALL => left < 0.0 || has_lost,
            _ => self.recent_hz > MOST_STACKS,
        };
        let [shorter, longer] = PERIODS[usize::from(self.recent_hz > HEAVY_HZ)];
        self.period = match is_flood {
            true if self.period == longer => shorter,
            true => longer,
            false => EVERY_CALL,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The period in each millisecond of phases, each with its length and its calls in 1 ms.
    fn periods(phases: &[(usize, u64)]) -> Vec<u64> {
        let mut rate = StackRate::new(Rng::with_seed(1));
        let (mut turn, mut lasted, mut calls) = (rate.next_turn(), Duration::ZERO, 0);
        let steps = phases.iter().flat_map(|&(ms, calls)| vec![calls; ms]);
        let step = |more| {
            let period = rate.period;
            (lasted, calls) = (lasted + Duration::from_millis(1), calls + more);
            if lasted >= turn {
                rate.update(lasted, calls, false);
                (turn, lasted, calls) = (rate.next_turn(), Duration::ZERO, 0);
            }
            period
        };
        steps.map(step).collect()
    }

    #[test]
    fn twenty_thousand_calls_a_second_all_get_stacks_however_they_are_spread() {
        for phases in [[(500, 20); 2], [(50, 400), (950, 0)], [(1, 190), (9, 0)]] {
            assert!(periods(&phases.repeat(30)).iter().all(|&p| p == EVERY_CALL));
        }
    }

    #[test]
    fn lost_stacks_end_a_calm_turn() {
        let mut rate = StackRate::new(Rng::with_seed(1));
        rate.update(Duration::from_millis(50), 500, true);
        assert!(PERIODS[0].contains(&rate.period));
    }

    #[test]
    fn a_flood_gets_turns_of_many_lengths_within_the_budget_and_calm_ends_them() {
        for per_ms in [30, 85, 100, 500, 1500] {
            let periods = periods(&[(6000, per_ms), (1000, 5)]);
            let flood = &periods[3000..6000];
            let lengths = flood.chunk_by(|a, b| a == b).map(<[_]>::len);
            assert!(std::collections::BTreeSet::from_iter(lengths).len() > 20);
            let stacks: f64 = flood.iter().map(|&p| per_ms as f64 / p as f64).sum();
            assert!((2000.0..45_000.0).contains(&stacks), "{stacks} at {per_ms}");
            assert_eq!(periods.last(), Some(&EVERY_CALL));
        }
    }
}
