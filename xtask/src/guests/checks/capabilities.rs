//! Tools that an ordinary user runs after `setcap`. They may not read their own `/proc` files.

use anyhow::ensure;
use test_support::SymbolReport;

use super::figures::{all_of_spin, cpu_time, percent, samples_with};
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        (
            "operf --system-wide after setcap",
            all_of_spin(results, "capable-operf"),
        ),
        ("ocount after setcap", whole_count(results)),
        ("the vDSO's names after setcap", vdso_names(results)),
    ]
}

fn whole_count(results: &Results) -> Verdict {
    let told = results.step("capable-ocount")?.stderr;
    ensure!(!told.contains("needs root"), "{told}");
    cpu_time(results, "capable-ocount")
}

fn vdso_names(results: &Results) -> Verdict {
    let printed = results.step("capable-vdso")?.stdout;
    let report = SymbolReport::parse(&printed);
    let named = samples_with(&report, &["[vdso]", "clock_gettime"]);
    ensure!(named >= 10, "{printed}");
    Ok(format!(
        "{:.0}% in its clock_gettime",
        percent(named, report.total())
    ))
}
