//! Naming the code of a kernel that has moved, and of its modules.

use std::fs;

use anyhow::ensure;
use test_support::SymbolReport;

use super::figures::{kernel_symbols, percent, samples_with};
use super::{Results, Verdict, Verdicts};
use crate::guests::kernels;
use crate::process::RunCommand;

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("--vmlinux under KASLR", moved_kernel(results)),
        ("kernel source lines", kernel_lines(results)),
        ("a module loaded during the run", module(results, "module")),
        (
            "a module in the saved symbols",
            results.step("saving").and(module(results, "saved-module")),
        ),
    ]
}

fn moved_kernel(results: &Results) -> Verdict {
    let start = results.step("kernel-start")?.stdout;
    ensure!(
        start.starts_with("ffffffff") && !start.starts_with("ffffffff81000000"),
        "not moved: {start}"
    );
    kernel_symbols(results, "vmlinux", "vmlinux")
}

/// Checks the kernel's source lines on this machine, which has the vmlinux with debug information.
fn kernel_lines(results: &Results) -> Verdict {
    let debug = results.root().with_file_name("debug");
    fs::create_dir(&debug)?;
    fs::hard_link(
        kernels::debug_files()?.join("vmlinux"),
        debug.join("vmlinux"),
    )?;
    let mut opreport = results.opreport("vmlinux");
    let printed = opreport
        .args(["--symbols", "--debug-info", "--root"])
        .arg(debug)
        .read()?;
    let report = SymbolReport::parse(&printed);
    let located = samples_with(&report, &["chacha.c:", "chacha_"]);
    ensure!(located * 4 > report.total(), "{printed}");
    Ok(format!(
        "{:.0}% in chacha.c",
        percent(located, report.total())
    ))
}

fn module(results: &Results, step: &str) -> Verdict {
    let printed = results.step(step)?.stdout;
    let report = SymbolReport::parse(&printed);
    let in_module = samples_with(&report, &["wp512 ", " wp512_process_buffer"]);
    ensure!(in_module * 4 > report.total(), "{printed}");
    Ok(format!(
        "{:.0}% in wp512_process_buffer",
        percent(in_module, report.total())
    ))
}
