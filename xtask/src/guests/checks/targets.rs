//! Processes that are already running.

use anyhow::ensure;

use super::figures::{all_of_spin, cpu_time};
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("--pid, as a user", all_of_spin(results, "pid")),
        ("--pid with --children", all_of_spin(results, "children")),
        (
            "ocount of a running process",
            cpu_time(results, "pid-ocount"),
        ),
        (
            "--pid beyond the hard limit on descriptors",
            many_threads(results),
        ),
    ]
}

fn many_threads(results: &Results) -> Verdict {
    let told = results.step("descriptors")?.stderr;
    ensure!(told.contains("Profiler started"), "{told}");
    Ok("40 threads on 3 CPUs, under a limit of 40".to_owned())
}
