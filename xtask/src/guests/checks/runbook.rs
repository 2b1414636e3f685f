//! The commands of OProfile's old runbooks.

use anyhow::ensure;
use test_support::SymbolReport;

use super::figures::{all_of_spin, cpu_time, kernel_symbols, percent, samples_with};
use super::figures::{compare_shares, spin_samples, spin_time};
use super::stacks::{is_spinning, whole_stacks};
use super::{Results, Verdict, Verdicts};

/// The nanoseconds that a sample of the default event stands for.
const DEFAULT_COUNT: f64 = 1e5;

pub fn checks(results: &Results) -> Verdicts {
    let gzipped = kernel_symbols(results, "runbook-gzip", "vmlinux-");
    let dump = results.step("runbook-dump").map(|_| "done".to_owned());
    vec![
        ("opcontrol", workload(results)),
        ("opcontrol's vmlinux and module", kernel(results)),
        ("opcontrol --dump, as a user", dump),
        ("oparchive -p", archive(results)),
        ("a gzipped vmlinux", gzipped),
        ("the agent under opcontrol", java(results, "runbook-java")),
        ("the agent, as a user", java(results, "runbook-java-user")),
        ("operf ls, as root", listing(results, "runbook-ls-root")),
        ("operf ls, as a user", listing(results, "runbook-ls-user")),
        ("operf -g, as root", stacks(results, "runbook-stacks-root")),
        (
            "operf -g, as a user",
            stacks(results, "runbook-stacks-user"),
        ),
        ("ocount, as root", cpu_time(results, "runbook-count-root")),
        ("ocount, as a user", cpu_time(results, "runbook-count-user")),
        (
            "a home in a closed /home",
            all_of_spin(results, "runbook-home"),
        ),
    ]
}

fn workload(results: &Results) -> Verdict {
    let printed = results.step("runbook-opcontrol")?.stdout;
    let report = SymbolReport::parse(&printed);
    let sampled = spin_samples(&report) as f64 * DEFAULT_COUNT;
    let share = 100.0 * sampled / spin_time(&printed)?;
    let figures = format!("{share:.0}% of spin's time");
    ensure!((share - 100.0).abs() <= 10.0, "{figures}:\n{printed}");
    let shares = compare_shares(|name| report.samples(name))?;
    Ok(format!("{shares}, for {figures}"))
}

fn kernel(results: &Results) -> Verdict {
    let printed = results.step("runbook-opcontrol")?.stdout;
    let report = SymbolReport::parse(&printed);
    let figures = ["vmlinux ", "brd "].map(|image| {
        let all = samples_with(&report, &[image]);
        let named = all - samples_with(&report, &[image, "["]);
        ensure!(all >= 10 && percent(named, all) >= 95.0, "{printed}");
        Ok(format!("{named} of {all} named in {}", image.trim()))
    });
    Ok(figures
        .into_iter()
        .collect::<anyhow::Result<Vec<_>>>()?
        .join(", "))
}

fn archive(results: &Results) -> Verdict {
    let (before, ran) = (
        results.step("runbook-opcontrol")?,
        results.step("runbook-archive")?,
    );
    let has_files = ["/vmlinux\n", "/brd\n", "/bin/spin\n"].map(|end| ran.stderr.contains(end));
    ensure!(has_files == [true; 3], "{}", ran.stderr);
    let is_same = ran.stdout.contains("half") && before.stdout.ends_with(&ran.stdout);
    ensure!(is_same, "{}\nwas:\n{}", ran.stdout, before.stdout);
    Ok("the same report, and the files of the kernel and the module".to_owned())
}

fn java(results: &Results, step: &str) -> Verdict {
    let printed = results.step(step)?.stdout;
    let report = SymbolReport::parse(&printed);
    let samples = |name: &str| samples_with(&report, &[&format!(" Tiers.{name}(")]);
    compare_shares(samples).map_err(|error| error.context(printed))
}

fn listing(results: &Results, step: &str) -> Verdict {
    let ran = results.step(step)?;
    let is_whole = ran.stdout.contains(" srv\n") && ran.stdout.contains(" busybox\n");
    ensure!(is_whole && !ran.stderr.contains("WARNING"), "{ran:?}");
    Ok("listed and profiled".to_owned())
}

fn stacks(results: &Results, step: &str) -> Verdict {
    whole_stacks(results, step, is_spinning)
}
