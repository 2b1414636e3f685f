//! The periods at which an event really runs.
//!
//! At one fixed period, a timer locks onto work that is paced by a clock, and samples the same phase
//! of it every time. So each run draws several periods near the count, which take
//! turns, and each sample is weighed by its period.

use std::ops::RangeInclusive;

use fastrand::Rng;

/// The paces that programs and kernels keep, in nanoseconds.
const PACES: [u64; 6] = [
    100_000,
    500_000,
    1_000_000,
    4_000_000,
    10_000_000,
    100_000_000,
];
/// A timer that meets only so many phases of a pace, or fewer, is locked onto it.
const FEW_PHASES: u64 = 32;
/// The ranges of the periods, in thousandths of the count. They lie far apart, and far from the
/// count, so that the few samples of one turn already meet all phases of most loops.
pub(crate) const RANGES: [RangeInclusive<u64>; 3] = [700..=800, 840..=900, 1120..=1220];
/// The range of a period that takes no turns.
const SOLE_RANGE: RangeInclusive<u64> = 1005..=1060;
/// The kernel's timer runs no faster than this many nanoseconds, whatever is asked for.
const SHORTEST_TIMER: u64 = 10_000;
const DRAWS: usize = 8;

/// A period from each range around `count`, in a random order.
pub(crate) fn draw_all(count: u64, dice: &mut Rng) -> Vec<u64> {
    let mut periods = Vec::from(RANGES.map(|range| draw_in(count, range, dice)));
    periods.dedup();
    dice.shuffle(&mut periods);
    periods
}

/// The period of an event that has only one.
pub(crate) fn draw(count: u64, dice: &mut Rng) -> u64 {
    draw_in(count, SOLE_RANGE, dice)
}

/// Of a few random periods, the one whose samples spread most quickly over all phases of common
/// paces.
fn draw_in(count: u64, range: RangeInclusive<u64>, dice: &mut Rng) -> u64 {
    let part = |thousandths: &u64| {
        let period = u128::from(count) * u128::from(*thousandths) / 1000;
        // The kernel refuses a period with the top bit set.
        period.clamp(SHORTEST_TIMER.into(), i64::MAX as u128) as u64
    };
    let range = part(range.start())..=part(range.end());
    let periods = (0..DRAWS).map(|_| dice.u64(range.clone()));
    let best = periods.max_by(|&a, &b| slowest_drift(a).total_cmp(&slowest_drift(b)));
    best.unwrap_or(count)
}

/// After a few samples the timer may be back at nearly the same phase of a pace. This is the
/// smallest distance from that phase, as a share of the gap between the phases that it has met.
fn slowest_drift(period: u64) -> f64 {
    // Samples that are close together need no drift to cover a long pace.
    let paces = PACES.iter().filter(|&&pace| pace / FEW_PHASES <= period);
    let drifts = paces.flat_map(|&pace| {
        (1..=FEW_PHASES).map(move |samples| {
            let phase = period % pace * samples % pace;
            (phase.min(pace - phase) * samples) as f64 / pace as f64
        })
    });
    drifts.fold(f64::INFINITY, f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_periods_of_any_count_are_near_it_and_ones_that_the_kernel_keeps() {
        for (seed, count) in (0..).zip([10_000, 10_700, 333_333, 1_000_000, i64::MAX as u64]) {
            for period in draw_all(count, &mut Rng::with_seed(seed)) {
                assert!((SHORTEST_TIMER..=i64::MAX as u64).contains(&period));
                assert!(period.abs_diff(count) <= count / 3, "{count}: {period}");
            }
        }
    }
}
