//! The period at which the timer really runs.
//!
//! At a round period the timer locks onto work that is paced by a clock, and samples the same
//! phase of it every time. The period of an inherited event cannot be changed, which rules out
//! jitter. So the timer runs about 1% slow, and its samples are weighed accordingly.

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
/// How much longer than the count the period may be, in parts per 100,000.
const SLOWER_BY: std::ops::RangeInclusive<u64> = 800..=1200;

/// The period near `count` whose samples spread most quickly over all phases of common paces.
pub fn out_of_step(count: u64) -> u64 {
    let longer =
        |parts| count.saturating_add((u128::from(count) * u128::from(parts) / 100_000) as u64);
    // The kernel refuses a period with the top bit set.
    let periods = SLOWER_BY.map(longer).filter(|&period| period < 1 << 63);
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
    fn any_count_sees_both_halves_of_paced_work_equally() {
        let counts = [
            10_000, 100_000, 250_000, 333_333, 990_099, 1_000_000, 4_000_000, 10_000_000,
        ];
        for count in counts {
            let period = out_of_step(count);
            assert!((count..=count + count / 80).contains(&period), "{period}");
            for pace in [100_000, 1_000_000, 4_000_000, 10_000_000] {
                // At least a second, and at least 500 samples.
                let samples = (1_000_000_000 / period).max(500);
                for start in (0..pace).step_by(pace as usize / 7) {
                    let in_first_half = |i: &u64| (start + i * period) % pace < pace / 2;
                    let percent = (0..samples).filter(in_first_half).count() as u64 * 100 / samples;
                    assert!((46..=53).contains(&percent), "{count} at {pace}: {percent}");
                }
            }
        }
    }

    #[test]
    fn the_largest_count_stays_one_that_the_kernel_takes() {
        assert_eq!(out_of_step(i64::MAX as u64), i64::MAX as u64);
    }
}
