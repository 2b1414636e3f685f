//! The periods at which an event really runs.
//!
//! At one fixed period, a timer locks onto work that is paced by a clock, and samples the same phase
//! of it every time. So each run draws several periods a little longer than the count, which take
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
/// How much longer than the count each period may be, in parts per 100,000. The ranges lie apart,
/// so that no loop is nearly in step with two of them.
pub(crate) const SLOWER_BY: [RangeInclusive<u64>; 3] = [500..=1500, 2500..=3500, 4500..=5500];
const DRAWS: usize = 8;

/// A random period that is `slower_by` than `count`. Of a few, it is the one whose samples spread
/// most quickly over all phases of common paces.
pub(crate) fn draw(count: u64, slower_by: RangeInclusive<u64>, dice: &mut Rng) -> u64 {
    let longer = |parts: &u64| {
        count.saturating_add((u128::from(count) * u128::from(*parts) / 100_000) as u64)
    };
    let range = longer(slower_by.start())..=longer(slower_by.end());
    // The kernel refuses a period with the top bit set.
    let periods = (0..DRAWS)
        .map(|_| dice.u64(range.clone()))
        .filter(|&period| period < 1 << 63);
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
    fn the_largest_count_stays_one_that_the_kernel_takes() {
        let largest = i64::MAX as u64;
        assert_eq!(
            draw(largest, SLOWER_BY[0].clone(), &mut Rng::with_seed(1)),
            largest
        );
    }
}
