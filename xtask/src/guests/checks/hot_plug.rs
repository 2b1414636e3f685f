//! CPUs that are offline, or that come online during a run.

use anyhow::ensure;
use test_support::SymbolReport;

use super::figures::{all_of_spin_after, shares};
use super::{Results, Verdict, Verdicts};
use crate::process::RunCommand;

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("an offline CPU", offline_cpu(results)),
        (
            "a new CPU under a command",
            new_cpu(results, "new-cpu-command"),
        ),
        ("a new CPU under --pid", new_cpu(results, "new-cpu-pid")),
        (
            "a new CPU under --system-wide",
            new_cpu(results, "new-cpu-system"),
        ),
    ]
}

/// The shell that starts the CPU may become `spin`, whose clock then includes the shell's time.
fn new_cpu(results: &Results, step: &str) -> Verdict {
    results.step(step)?;
    let mut opreport = results.opreport(step);
    // A process is listed under its last program.
    let of_shells = opreport.args(["--by=pid", "*busybox"]).read()?;
    let earlier = SymbolReport::parse(&of_shells).samples("spin");
    let figures = all_of_spin_after(earlier, results, step)?;
    Ok(format!("{figures}, after {earlier} as the shell"))
}

/// Checks the steps in which CPU 1 of three is offline, and `spin` runs on CPU 2.
fn offline_cpu(results: &Results) -> Verdict {
    let counts = results.step("offline-ocount")?.stdout;
    let rows = counts.lines().filter_map(|line| line.split_once(",TIMER,"));
    let cpus: Vec<&str> = rows.map(|(cpu, _)| cpu).collect();
    ensure!(cpus == ["0", "2"], "{counts}");
    shares(results, "offline", "TIMER")
}
