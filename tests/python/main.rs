//! Python's frames, from a running interpreter to the reports.

mod stacks;
mod targets;
mod versions;
mod views;

use test_support::{Scratch, SymbolReport, need_perf_events, need_programs, repo_path};

const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];
/// Debian's build, which is stripped and has no library.
const PYTHON: &str = "/usr/bin/python3";

/// A scratch directory with `program.py`, if `python` can be recorded.
fn with_program(python: &str) -> Option<Scratch> {
    (need_perf_events() && need_programs(&[python])).then(|| {
        let scratch = Scratch::default();
        let program = std::fs::read(repo_path("tests/python/program.py")).unwrap();
        scratch.write("program.py", program);
        scratch
    })
}

fn line_of(comment: &str) -> usize {
    let program = std::fs::read_to_string(repo_path("tests/python/program.py")).unwrap();
    1 + program
        .lines()
        .position(|line| line.ends_with(comment))
        .unwrap()
}

fn symbols(scratch: &Scratch, flags: &str) -> SymbolReport {
    let command = format!("opreport --session-dir=oprofile_data --symbols {flags}");
    SymbolReport::parse(&scratch.sh(&command).stdout)
}

/// Asserts that the three functions of the part `shares` have most of the samples, in their shares.
#[track_caller]
fn assert_shares(report: &SymbolReport) {
    assert_shares_in_part(report, 2);
}

/// The three functions must have more than one in so many `parts` of the samples.
#[track_caller]
fn assert_shares_in_part(report: &SymbolReport, parts: u64) {
    let own = SymbolReport(
        SHARES
            .map(|(name, _)| (report.samples(name), name.to_owned()))
            .into(),
    );
    assert!(own.total() * parts > report.total(), "{report:#?}");
    own.assert_shares(&SHARES, 6.0);
}
