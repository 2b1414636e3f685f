//! Names and lines, from operf to opreport. The symbols crate's own tests look known addresses up
//! in many more kinds of file.

mod changes;
mod copies;
mod debug_files;
mod descriptors;
mod folding;
mod kernel;
mod limits;
mod namespaces;
mod programs;

use test_support::{Scratch, SymbolReport};

/// Builds `spin.c`; flags and `-o` may follow.
const CC: &str = "cc -O2 -g -pthread -Wl,--build-id $WORKLOADS/spin.c";
/// With these flags, it is another program with other names at the same offsets.
const IMPOSTOR: &str = "-Dhalf=wrong1 -Dthird=wrong2 -Dfifth=wrong3";
const OPERF: &str = "operf -e TIMER:250000";

fn report(scratch: &Scratch, flags: &str) -> SymbolReport {
    SymbolReport::parse(&scratch.sh(&format!("opreport -l {flags}")).stdout)
}

#[track_caller]
fn assert_spin(report: &SymbolReport) {
    report.assert_shares(&[("half", 50.0), ("third", 30.0), ("fifth", 20.0)], 8.0);
}

/// `half` starts in spin.c, and spends its time in the loop of `burn`.
#[track_caller]
fn assert_lines(scratch: &Scratch, flags: &str) {
    let header =
        std::fs::read_to_string(test_support::repo_path("tests/workloads/burn.h")).unwrap();
    let line = 1 + header
        .lines()
        .position(|line| line.contains("for (volatile"))
        .unwrap();
    let ran = scratch.sh(&format!("opreport -dg -i half {flags}"));
    let samples = |row: &str| row.split_whitespace().nth(1)?.parse::<u64>().ok();
    let details = ran.stdout.lines().filter(|row| row.starts_with("  "));
    let in_loop = details
        .clone()
        .filter(|row| row.contains(&format!(" burn.h:{line}")));
    let (in_loop, all): (u64, u64) = (
        in_loop.filter_map(samples).sum(),
        details.filter_map(samples).sum(),
    );
    assert!(in_loop * 10 > all * 8, "{}{}", ran.stdout, ran.stderr);
}
