//! More events than counters. Each counts cycles, of which the guest runs one a nanosecond.

use anyhow::{Context, ensure};

use super::figures::{Stacks, spin_time};
use super::{Results, Verdict, Verdicts};

const EVENTS: u64 = 14;
const COUNTERS: f64 = 7.0;

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("each event's share of a counter", shares(results)),
        ("amounts of events that took turns", amounts(results)),
        (
            "the shares while tasks exit",
            shares_while_tasks_exit(results),
        ),
    ]
}

/// The percentages in the warning of shared counters.
fn told_shares(told: &str) -> anyhow::Result<Vec<f64>> {
    let warning = told.lines().find(|line| line.contains("had to share"));
    let words = warning.context(told.to_owned())?.split([' ', ',', '.']);
    Ok(words
        .filter_map(|word| word.strip_suffix('%')?.parse().ok())
        .collect())
}

/// Short tasks favour the events that come first, so only the mean share is known.
fn shares_while_tasks_exit(results: &Results) -> Verdict {
    let told = results.step("exits")?.stderr;
    let shares = told_shares(&told)?;
    let untold = 100.0 * (EVENTS as f64 - shares.len() as f64);
    let mean = (shares.iter().sum::<f64>() + untold) / EVENTS as f64;
    ensure!(
        (mean - 100.0 * COUNTERS / EVENTS as f64).abs() <= 5.0,
        "{told}"
    );
    Ok(format!("{mean:.1}% on average"))
}

fn shares(results: &Results) -> Verdict {
    let told = results.step("shared")?.stderr;
    let shares = told_shares(&told)?;
    let expected = 100.0 * COUNTERS / EVENTS as f64;
    let is_fair = shares.iter().all(|share| (share - expected).abs() <= 10.0);
    ensure!(shares.len() as u64 == EVENTS && is_fair, "{told}");
    Ok(format!("{shares:?}%"))
}

fn amounts(results: &Results) -> Verdict {
    let cycles = spin_time(&results.step("shared")?.stdout)?;
    let mut ratios = Vec::new();
    for period in (0..EVENTS).map(|event| 1_000_000 + event * 10_000) {
        let stacks = Stacks::of(results, "shared", &[&format!("count:{period}")])?;
        ratios.push((stacks.total() * period) as f64 / cycles);
    }
    let figures = format!("{ratios:.2?} times the cycles run");
    ensure!(
        ratios.iter().all(|ratio| (ratio - 1.0).abs() <= 0.1),
        "{figures}"
    );
    Ok(figures)
}
