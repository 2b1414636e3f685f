//! Wall-clock profiles of `waits`, which measures its own phases.

use anyhow::{Result, ensure};

use super::figures::{POINTS, Stacks, percent};
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("wall-clock time by function", by_function(results)),
        ("wall-clock time by state, as a user", by_state(results)),
    ]
}

/// The percentage of its time that the program says that it slept.
fn time_asleep(results: &Results, step: &str) -> Result<f64> {
    Ok(results.step(step)?.stdout.trim().parse()?)
}

fn by_function(results: &Results) -> Verdict {
    let own = time_asleep(results, "wall-clock")?;
    let stacks = Stacks::of(results, "wall-clock", &[])?;
    let mut figures = Vec::new();
    for (function, expected) in [("resting", own), ("working", 100.0 - own)] {
        let count = stacks.count(|frames| frames.starts_with(&["main", function]));
        let share = percent(count, stacks.total());
        figures.push(format!("{function} {share:.1}% for {expected:.1}"));
        ensure!(
            (share - expected).abs() <= POINTS,
            "{figures:?}: {stacks:?}"
        );
    }
    Ok(figures.join(", "))
}

fn by_state(results: &Results) -> Verdict {
    let step = "wall-clock-user";
    let own = time_asleep(results, step)?;
    let blocked = Stacks::of(results, step, &["state:blocked"])?.total();
    let share = percent(blocked, Stacks::of(results, step, &[])?.total());
    let figures = format!("blocked {share:.1}% for {own:.1}");
    ensure!((share - own).abs() <= POINTS, "{figures}");
    Ok(figures)
}
