//! Which switches are sampled.
//!
//! A sample at a switch costs the thread several times as much as the switch's record. So while
//! switches are frequent, the event for every switch is off, and events with longer periods take
//! turns. Each counts only in its own turns, which end at random moments. So none stays in step with
//! a loop, and each switch has a chance of one in the period.

use decode::Traffic;
use fastrand::Rng;

pub(super) const EVERY_SWITCH: u16 = 1;
/// Primes, so that two of them have no rhythm in common.
pub(super) const PERIODS: [u16; 10] = [3, 5, 7, 11, 17, 29, 53, 101, 199, 401];

/// The switches are counted for so many nanoseconds at a time.
const WINDOW: u64 = 250_000_000;
/// Every switch is sampled until a window has this many, and again once one has half as many.
const MOST_SWITCHES: u64 = 750;
/// The samples a second that are aimed at when not every switch is sampled.
const SAMPLES_HZ: f64 = 2500.0;
/// Other tasks' samples are not unwound, and may be so many times as frequent.
const OTHERS_FACTOR: f64 = 4.0;
/// The nanoseconds of a turn.
const TURN: std::ops::Range<u64> = 5_000_000..40_000_000;
/// The part of the need for a long period that is left after a calm turn. A flood is likely to return.
const DECAY: f64 = 0.7;

#[derive(Clone, Copy)]
struct Mark {
    time: u64,
    traffic: Traffic,
}

pub(super) struct SwitchRate {
    /// The period in use, or `None` while no switch is sampled.
    period: Option<u16>,
    /// Whether the events with the longer [`PERIODS`] are open.
    can_choose: bool,
    window: Mark,
    turn: Mark,
    turn_ends: u64,
    /// The period that would just keep the samples within their rates.
    needed: f64,
    random: Rng,
}

impl SwitchRate {
    pub fn new(now: u64, can_choose: bool, random: Rng) -> Self {
        let start = Mark {
            time: now,
            traffic: Traffic::default(),
        };
        Self {
            period: Some(EVERY_SWITCH),
            can_choose,
            window: start,
            turn: start,
            turn_ends: now,
            needed: 0.0,
            random,
        }
    }

    pub fn period(&self) -> Option<u16> {
        self.period
    }

    /// Chooses the [`period`](Self::period) from `time` on.
    pub fn update(&mut self, time: u64, traffic: Traffic) {
        let now = Mark { time, traffic };
        let (switches, _) = self.switches_between(self.window, now);
        // A sample costs little beside a fork, and starting many threads is no lasting flood.
        let switches = switches.saturating_sub(traffic.forks - self.window.traffic.forks);
        let was_calm = self.period == Some(EVERY_SWITCH);
        let is_over = time >= self.window.time + WINDOW;
        let is_calm = match was_calm {
            true => switches <= MOST_SWITCHES,
            false => is_over && switches <= MOST_SWITCHES / 2,
        };
        if is_over || is_calm != was_calm {
            self.window = now;
        }
        if is_calm {
            (self.period, self.turn, self.needed) = (Some(EVERY_SWITCH), now, 0.0);
        } else if !self.can_choose {
            self.period = None;
        } else if was_calm || time >= self.turn_ends {
            self.start_turn(now);
        }
    }

    /// The short waits of the profiled threads, and all switches that could be sampled.
    fn switches_between(&self, from: Mark, to: Mark) -> (u64, u64) {
        let recorded = to.traffic.short_waits - from.traffic.short_waits;
        let sampled = to.traffic.sampled_switches - from.traffic.sampled_switches;
        // With a cgroup, the records come from all tasks, and the samples only from the group.
        (
            self.period.map_or(recorded, |_| recorded.min(sampled)),
            sampled,
        )
    }

    fn start_turn(&mut self, now: Mark) {
        let (own, all) = self.switches_between(self.turn, now);
        let seconds = now.time.saturating_sub(self.turn.time).max(TURN.start) as f64 / 1e9;
        let hz = (own as f64).max(all as f64 / OTHERS_FACTOR) / seconds;
        self.needed = (hz / SAMPLES_HZ).max(self.needed * DECAY);
        let above = PERIODS.partition_point(|&period| f64::from(period) < self.needed);
        let above = above.clamp(1, PERIODS.len() - 1);
        let [shorter, longer] = [PERIODS[above - 1], PERIODS[above]];
        self.period = Some(if self.period == Some(longer) {
            shorter
        } else {
            longer
        });
        (self.turn, self.turn_ends) = (now, now.time + self.random.u64(TURN));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The period in each millisecond of phases, each with its length and its switches in 1 ms.
    fn periods(can_choose: bool, phases: &[(u64, u64)]) -> Vec<Option<u16>> {
        let mut rate = SwitchRate::new(0, can_choose, Rng::with_seed(1));
        let (mut time, mut traffic) = (0, Traffic::default());
        let steps = phases
            .iter()
            .flat_map(|&(ms, switches)| (0..ms).map(move |_| switches));
        let step = |switches| {
            time += MS;
            traffic.short_waits += switches;
            traffic.sampled_switches += rate.period().map_or(0, |_| switches);
            rate.update(time, traffic);
            rate.period()
        };
        steps.map(step).collect()
    }

    #[test]
    fn a_flood_ends_dense_sampling_at_once_and_a_quiet_window_brings_it_back() {
        let periods = periods(false, &[(1000, 2), (1000, 100), (600, 1)]);
        assert!(periods[..1000].iter().all(|&period| period == Some(1)));
        assert!(periods[1010..2000].iter().all(Option::is_none));
        assert_eq!(periods.last(), Some(&Some(1)));
    }

    #[test]
    fn in_a_flood_two_periods_take_turns_of_many_lengths_within_the_budget() {
        for per_ms in [5, 20, 200, 700] {
            let periods = &periods(true, &[(3000, per_ms)])[1000..];
            let turns = periods.chunk_by(|a, b| a == b).map(<[_]>::len);
            assert!(std::collections::BTreeSet::from_iter(turns).len() > 20);
            let samples = periods
                .iter()
                .map(|p| per_ms as f64 / f64::from(p.unwrap()));
            let hz = samples.sum::<f64>() / 2.0;
            assert!((1200.0..3600.0).contains(&hz), "{hz} at {per_ms}");
        }
    }
}
