//! The kernel's settings that hide its code or limit the rate of samples.

use anyhow::ensure;
use test_support::SymbolReport;

use super::figures::{percent, samples_with};
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("kptr_restrict", hidden_kernel(results)),
        ("throttling", throttled(results)),
        ("no warning of idle CPUs", idle_cpus(results)),
    ]
}

fn hidden_kernel(results: &Results) -> Verdict {
    let ran = results.step("hidden")?;
    let report = SymbolReport::parse(&ran.stdout);
    let unnamed = samples_with(&report, &["no-vmlinux"]);
    let is_hidden = unnamed * 2 > report.total() && !ran.stdout.contains("chacha");
    ensure!(is_hidden && ran.stderr.contains("kptr_restrict"), "{ran:?}");
    Ok(format!(
        "{:.0}% kept under no-vmlinux",
        percent(unnamed, report.total())
    ))
}

/// Checks that throttling is told. In this step the kernel allows a tenth of the rate asked for.
fn throttled(results: &Results) -> Verdict {
    let told = results.step("throttled")?.stderr;
    let by_operf = told.contains("Profiling rate was throttled back by the kernel");
    let (_, by_opreport) = told.split_once("Profiling done.").unwrap_or_default();
    ensure!(
        by_operf && by_opreport.contains("events were throttled"),
        "{told}"
    );
    Ok("told by operf and opreport".to_owned())
}

/// The kernel also throttles an idle CPU whose tick has stopped, and no work is missed by that.
fn idle_cpus(results: &Results) -> Verdict {
    let told = results.step("idle")?.stderr;
    ensure!(!told.contains("throttled"), "{told}");
    Ok("none".to_owned())
}
