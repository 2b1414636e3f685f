//! Reading the reports of steps, for the checks of all jobs.

use anyhow::{Context, Result, ensure};
use test_support::SymbolReport;

use super::{Results, Verdict};
use crate::process::RunCommand;

pub const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];
/// How far a share may be off. `spin` overruns its slices noticeably on a slow CPU.
pub const POINTS: f64 = 5.0;

/// Checks that the step's report of `spin` is of `event`, and gives each function its share.
pub fn shares(results: &Results, step: &str, event: &str) -> Verdict {
    let printed = results.step(step)?.stdout;
    let is_timer =
        printed.contains("Profiling through timer") || printed.contains("Counted TIMER ");
    let is_event = is_timer && event == "TIMER" || printed.contains(&format!("Counted {event} "));
    let report = SymbolReport::parse(&printed);
    ensure!(
        is_event && spin_samples(&report) * 2 > report.total(),
        "{printed}"
    );
    compare_shares(|name| report.samples(name)).context(printed)
}

/// Checks the `samples` of each function of [`SHARES`].
pub fn compare_shares(samples: impl Fn(&str) -> u64) -> Verdict {
    let sum = SHARES.iter().map(|(name, _)| samples(name)).sum();
    ensure!(sum >= 90, "the three functions have only {sum} samples");
    let mut figures = Vec::new();
    for (name, expected) in SHARES {
        let share = percent(samples(name), sum);
        ensure!((share - expected).abs() <= POINTS, "{name} has {share:.1}%");
        figures.push(format!("{share:.1}"));
    }
    Ok(format!("{}% of {sum} samples", figures.join(", ")))
}

/// Checks that the kernel's functions are named. The step reads /dev/urandom, which runs ChaCha or SHA-1.
/// Old kernels run it with interrupts off, so that the timer fires where they are turned on again.
pub fn kernel_symbols(results: &Results, step: &str, image: &str) -> Verdict {
    let printed = results.step(step)?.stdout;
    let report = SymbolReport::parse(&printed);
    let functions = ["chacha", "sha_transform", "spin_unlock_irqrestore"];
    let samples = functions.map(|name| samples_with(&report, &[image, name]));
    let chacha: u64 = samples.iter().sum();
    ensure!(chacha * 4 > report.total(), "{printed}");
    Ok(format!(
        "{:.0}% in {image}'s functions for random numbers",
        percent(chacha, report.total())
    ))
}

/// The count in `ocount --brief-format`.
pub fn counted(printed: &str, event: &str) -> Result<f64> {
    let mut rows = printed.lines().filter_map(|line| line.strip_prefix(event));
    let count = rows.find_map(|row| row.split(',').nth(1)?.parse().ok());
    count.with_context(|| format!("no count of {event} in:\n{printed}"))
}

/// Compares ocount's time with the CPU time that `spin` prints.
pub fn cpu_time(results: &Results, step: &str) -> Verdict {
    let printed = results.step(step)?.stdout;
    let own = spin_time(&printed)?;
    let count = counted(&printed, "TIMER")?;
    let figures = format!("{count} ns for {own}");
    ensure!((count / own - 1.0).abs() <= 0.05, "{figures}");
    Ok(figures)
}

/// The CPU time in nanoseconds that `spin` printed, as a line by itself.
pub fn spin_time(printed: &str) -> Result<f64> {
    let time = printed.lines().find_map(|line| line.parse().ok());
    time.with_context(|| printed.to_owned())
}

/// The samples of `spin`'s three functions.
pub fn spin_samples(report: &SymbolReport) -> u64 {
    SHARES.iter().map(|(name, _)| report.samples(name)).sum()
}

/// Checks that a step reports the CPU time of `spin`, sampled at 1 kHz.
pub fn all_of_spin(results: &Results, step: &str) -> Verdict {
    all_of_spin_after(0, results, step)
}

/// Like [`all_of_spin`], where the process used `earlier` milliseconds before it became `spin`.
pub fn all_of_spin_after(earlier: u64, results: &Results, step: &str) -> Verdict {
    let ran = results.step(step)?;
    let milliseconds = spin_time(&ran.stdout)? / 1e6 - earlier as f64;
    let samples = spin_samples(&SymbolReport::parse(&ran.stdout));
    let figures = format!("{samples} samples for {milliseconds:.0} ms");
    let is_close = (samples as f64 / milliseconds - 1.0).abs() <= 0.1;
    ensure!(is_close, "{figures}:\n{}{}", ran.stdout, ran.stderr);
    Ok(figures)
}

/// The stacks of a step's session, outermost frame first, and their counts.
#[derive(Debug)]
pub struct Stacks(pub Vec<(Vec<String>, u64)>);

impl Stacks {
    /// Those that the `words` of a profile specification select.
    pub fn of(results: &Results, step: &str, words: &[&str]) -> Result<Self> {
        results.step(step)?;
        let mut opreport = results.opreport(step);
        let folded = opreport.arg("--format=folded").args(words).read()?;
        let stacks = folded.lines().map(|line| {
            let (stack, count) = line.rsplit_once(' ').context(folded.clone())?;
            // On big-endian ppc64 a function's name has a dot before it.
            let frames = stack.split(';').map(|name| name.trim_start_matches('.'));
            Ok((frames.map(str::to_owned).collect(), count.parse()?))
        });
        stacks.collect::<Result<_>>().map(Self)
    }

    /// Checks the innermost frames of [`SHARES`], whose names `name_of` gives.
    pub fn shares(&self, name_of: fn(&str) -> &str) -> Verdict {
        compare_shares(|name| {
            self.count(|frames| matches!(frames, [last] if name_of(last) == name))
        })
    }

    pub fn total(&self) -> u64 {
        self.count(|_| true)
    }

    /// The count of the stacks that have a run of innermost frames for which `matches` holds.
    pub fn count(&self, matches: impl Fn(&[&str]) -> bool) -> u64 {
        let matching = self.0.iter().filter(|(frames, _)| {
            let frames: Vec<&str> = frames.iter().map(String::as_str).collect();
            (0..frames.len()).any(|first| matches(&frames[first..]))
        });
        matching.map(|(_, count)| count).sum()
    }
}

/// The samples of the rows that hold all of `texts`.
pub fn samples_with(report: &SymbolReport, texts: &[&str]) -> u64 {
    let rows = report.0.iter();
    let rows = rows.filter(|(_, names)| texts.iter().all(|text| names.contains(text)));
    rows.map(|(count, _)| count).sum()
}

/// Checks that this machine reports a step's session as the guest did, both with the guest's
/// binaries and without them.
pub fn same_report(results: &Results, step: &str, view: &str) -> Verdict {
    let there = results.step(step)?.stdout;
    for root in [results.root(), results.root().join("bin")] {
        let mut opreport = results.opreport(step);
        let here = opreport.args([view, "--root"]).arg(root).read()?;
        ensure!(here == there, "in the guest:\n{there}\nand here:\n{here}");
    }
    Ok("byte for byte".to_owned())
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}
