//! CPUs that are offline, or that come online during a run.

use anyhow::ensure;

use super::figures::{all_of_spin, shares};
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("an offline CPU", offline_cpu(results)),
        (
            "a new CPU under a command",
            all_of_spin(results, "new-cpu-command"),
        ),
        ("a new CPU under --pid", all_of_spin(results, "new-cpu-pid")),
        (
            "a new CPU under --system-wide",
            all_of_spin(results, "new-cpu-system"),
        ),
    ]
}

/// Checks the steps in which CPU 1 of three is offline, and `spin` runs on CPU 2.
fn offline_cpu(results: &Results) -> Verdict {
    let counts = results.step("offline-ocount")?.stdout;
    let rows = counts.lines().filter_map(|line| line.split_once(",TIMER,"));
    let cpus: Vec<&str> = rows.map(|(cpu, _)| cpu).collect();
    ensure!(cpus == ["0", "2"], "{counts}");
    shares(results, "offline", "TIMER")
}
