//! What must be true of the steps in `tests/guest/init`. A check that holds returns its figures.

use std::fs;

use anyhow::{Context, Result, ensure};
use test_support::SymbolReport;

use super::image;
use super::results::Results;
use crate::architecture::Architecture;
use crate::process::RunCommand;

const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];
/// How far a share may be off. `spin` overruns its slices noticeably on a slow CPU.
const POINTS: f64 = 5.0;
const LOOP_INSTRUCTIONS: f64 = 400e6;

type Verdict = Result<String>;

pub fn all(architecture: Architecture, guest: &Results) -> Vec<(&'static str, Verdict)> {
    let (cpu, default, named) = match architecture {
        Architecture::S390x => ("IBM z15", "TIMER", None),
        Architecture::Ppc64le => ("ppc64 POWER10", "CYCLES", Some("PM_RUN_INST_CMPL")),
        Architecture::Aarch64 => ("ARM Neoverse N1", "CPU_CYCLES", Some("CPU_CYCLES")),
        Architecture::X86_64 => ("Intel Ice Lake server", "TIMER", None),
    };
    let mut verdicts = vec![
        ("CPU and default event", detection(guest, cpu, default)),
        ("default event as root", shares(guest, "default", default)),
        ("default event as a user", user_profile(guest, default)),
        (
            "kernel symbols",
            kernel_symbols(guest, "kernel", "kallsyms"),
        ),
        (
            "stacks without frame pointers",
            whole_stacks(guest, "stacks", is_spinning),
        ),
        (
            "stacks in a signal handler",
            whole_stacks(guest, "handler", is_handling),
        ),
        ("the same reports on this machine", same_reports(guest)),
        ("perf_event_paranoid 3", forbidden(guest)),
    ];
    match named {
        Some(event) => verdicts.extend([
            ("named table event", shares(guest, "named", event)),
            (
                "instructions of a loop, as root",
                loop_count(guest, "count"),
            ),
            (
                "instructions of a loop, as a user",
                loop_count(guest, "count-user"),
            ),
            ("instructions of sleep 1", sleep_count(guest)),
        ]),
        None => verdicts.extend([
            ("CPU time, as root", cpu_time(guest, "count")),
            ("CPU time, as a user", cpu_time(guest, "count-user")),
            ("INST_RETIRED without counters", no_counters(guest)),
            (
                "the timer in place of cycles",
                shares(guest, "named", "TIMER"),
            ),
        ]),
    }
    if architecture == Architecture::X86_64 {
        verdicts.extend([
            ("--vmlinux under KASLR", moved_kernel(guest)),
            ("kernel source lines", kernel_lines(guest)),
            ("a module loaded during the run", module(guest, "module")),
            (
                "a module in the saved symbols",
                guest.step("saving").and(module(guest, "saved-module")),
            ),
            ("kptr_restrict", hidden_kernel(guest)),
            ("throttling", throttled(guest)),
            ("an offline CPU", offline_cpu(guest)),
        ]);
    }
    verdicts
}

fn detection(guest: &Results, cpu: &str, default: &str) -> Verdict {
    let printed = guest.step("ophelp")?.stdout;
    let is_listed = printed.contains(&format!("\n{default}: (counter"));
    let is_default = printed.contains(&format!("\n{default}:100000:0:1:1\n"));
    ensure!(
        printed.starts_with(cpu) && is_default && is_listed,
        "{printed}"
    );
    Ok(format!(
        "{cpu}, {default}, {} events listed",
        printed.matches(": (counter").count()
    ))
}

/// Checks that the step's report of `spin` is of `event`, and gives each function its share.
fn shares(guest: &Results, step: &str, event: &str) -> Verdict {
    let printed = guest.step(step)?.stdout;
    let is_timer =
        printed.contains("Profiling through timer") || printed.contains("Counted TIMER ");
    let is_event = is_timer && event == "TIMER" || printed.contains(&format!("Counted {event} "));
    let report = SymbolReport::parse(&printed);
    let sum: u64 = SHARES.iter().map(|(name, _)| report.samples(name)).sum();
    ensure!(
        is_event && sum >= 90 && sum * 2 > report.total(),
        "{printed}"
    );
    let mut figures = Vec::new();
    for (name, expected) in SHARES {
        let share = percent(report.samples(name), sum);
        ensure!(
            (share - expected).abs() <= POINTS,
            "{name} has {share:.1}%:\n{printed}"
        );
        figures.push(format!("{share:.1}"));
    }
    Ok(format!("{}% of {sum} samples", figures.join(", ")))
}

fn user_profile(guest: &Results, event: &str) -> Verdict {
    let ran = guest.step("default-user")?;
    let is_told_once = ran.stderr.matches("user space only").count() == 1;
    ensure!(is_told_once && !ran.stdout.contains("kallsyms"), "{ran:?}");
    shares(guest, "default-user", event)
}

/// Checks that the kernel's functions are named. The step reads /dev/urandom, which runs ChaCha.
fn kernel_symbols(guest: &Results, step: &str, image: &str) -> Verdict {
    let printed = guest.step(step)?.stdout;
    let report = SymbolReport::parse(&printed);
    let chacha = samples_with(&report, &[image, "chacha"]);
    ensure!(chacha * 4 > report.total(), "{printed}");
    Ok(format!(
        "{:.0}% in {image}'s ChaCha functions",
        percent(chacha, report.total())
    ))
}

fn is_spinning(frames: &[&str]) -> bool {
    matches!(frames, ["main", "outer", name, ..] if SHARES.iter().any(|share| share.0 == *name))
}

fn is_handling(frames: &[&str]) -> bool {
    matches!(
        frames,
        ["main", "interrupted"] | ["main", "interrupted", _, "in_handler", ..]
    )
}

/// Checks that nearly all stacks have a run of innermost frames for which `is_whole` holds.
fn whole_stacks(guest: &Results, step: &str, is_whole: fn(&[&str]) -> bool) -> Verdict {
    guest.step(step)?;
    let folded = guest.opreport(step).arg("--format=folded").read()?;
    let (mut whole, mut all) = (0, 0);
    for line in folded.lines() {
        let (stack, count) = line.rsplit_once(' ').context(folded.clone())?;
        let frames: Vec<&str> = stack.split(';').collect();
        let count: u64 = count.parse()?;
        all += count;
        whole += if (0..frames.len()).any(|i| is_whole(&frames[i..])) {
            count
        } else {
            0
        };
    }
    ensure!(
        all >= 100 && percent(whole, all) >= 95.0,
        "{whole} of {all} are whole:\n{folded}"
    );
    Ok(format!("{whole} of {all} whole down to main"))
}

/// Checks that this machine reports the guest's sessions as the guest did, both with the guest's
/// binaries and without them.
fn same_reports(guest: &Results) -> Verdict {
    let steps = [
        ("default", "--symbols"),
        ("kernel", "--symbols"),
        ("stacks", "--callgraph"),
    ];
    for (step, view) in steps {
        let there = guest.step(step)?.stdout;
        for root in [guest.root(), guest.root().join("bin")] {
            let here = guest
                .opreport(step)
                .args([view, "--root"])
                .arg(root)
                .read()?;
            ensure!(
                here == there,
                "{step} in the guest:\n{there}\nand here:\n{here}"
            );
        }
    }
    Ok(format!("{} sessions, byte for byte", steps.len()))
}

fn forbidden(guest: &Results) -> Verdict {
    for step in ["forbidden-operf", "forbidden-ocount"] {
        let ran = guest.any_step(step)?;
        let is_named = ran.stderr.contains("perf_event_paranoid is 3");
        ensure!(ran.status != Some(0) && is_named, "{ran:?}");
    }
    Ok("refused, with the setting named".to_owned())
}

/// The count in `ocount --brief-format`.
fn counted(printed: &str, event: &str) -> Result<f64> {
    let mut rows = printed.lines().filter_map(|line| line.strip_prefix(event));
    let count = rows.find_map(|row| row.split(',').nth(1)?.parse().ok());
    count.with_context(|| format!("no count of {event} in:\n{printed}"))
}

fn loop_count(guest: &Results, step: &str) -> Verdict {
    let count = counted(&guest.step(step)?.stdout, "INST_RETIRED")?;
    let figures = format!("{count} for {LOOP_INSTRUCTIONS}");
    ensure!((count / LOOP_INSTRUCTIONS - 1.0).abs() <= 0.01, "{figures}");
    Ok(figures)
}

fn sleep_count(guest: &Results) -> Verdict {
    let count = counted(&guest.step("sleep")?.stdout, "INST_RETIRED")?;
    ensure!(count > 0.0, "nothing was counted");
    Ok(count.to_string())
}

/// Compares ocount's time with the CPU time that `spin` prints.
fn cpu_time(guest: &Results, step: &str) -> Verdict {
    let printed = guest.step(step)?.stdout;
    let own: f64 = printed.lines().next().unwrap_or_default().parse()?;
    let count = counted(&printed, "TIMER")?;
    let figures = format!("{count} ns for {own}");
    ensure!((count / own - 1.0).abs() <= 0.05, "{figures}");
    Ok(figures)
}

fn no_counters(guest: &Results) -> Verdict {
    let ran = guest.any_step("sleep")?;
    let says = |text| ran.stderr.contains(text);
    let is_explained = says("no hardware counters") && says("work here: TIMER, PAGE_FAULTS");
    ensure!(ran.status != Some(0) && is_explained, "{ran:?}");
    Ok("refused, with the events that work".to_owned())
}

fn moved_kernel(guest: &Results) -> Verdict {
    let start = guest.step("kernel-start")?.stdout;
    ensure!(
        start.starts_with("ffffffff") && !start.starts_with("ffffffff81000000"),
        "not moved: {start}"
    );
    kernel_symbols(guest, "vmlinux", "vmlinux")
}

/// Checks the kernel's source lines on this machine, which has the vmlinux with debug information.
fn kernel_lines(guest: &Results) -> Verdict {
    let debug = guest.root().with_file_name("debug");
    fs::create_dir(&debug)?;
    fs::hard_link(
        image::kernel(Architecture::X86_64)?.join("vmlinux"),
        debug.join("vmlinux"),
    )?;
    let mut opreport = guest.opreport("vmlinux");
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

fn module(guest: &Results, step: &str) -> Verdict {
    let printed = guest.step(step)?.stdout;
    let report = SymbolReport::parse(&printed);
    let in_module = samples_with(&report, &["wp512 ", " wp512_process_buffer"]);
    ensure!(in_module * 4 > report.total(), "{printed}");
    Ok(format!(
        "{:.0}% in wp512_process_buffer",
        percent(in_module, report.total())
    ))
}

fn hidden_kernel(guest: &Results) -> Verdict {
    let ran = guest.step("hidden")?;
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
fn throttled(guest: &Results) -> Verdict {
    let told = guest.step("throttled")?.stderr;
    let by_operf = told.contains("Profiling rate was throttled back by the kernel");
    let (_, by_opreport) = told.split_once("Profiling done.").unwrap_or_default();
    ensure!(
        by_operf && by_opreport.contains("events were throttled"),
        "{told}"
    );
    Ok("told by operf and opreport".to_owned())
}

/// Checks the steps in which CPU 1 of three is offline, and `spin` runs on CPU 2.
fn offline_cpu(guest: &Results) -> Verdict {
    let counts = guest.step("offline-ocount")?.stdout;
    let rows = counts.lines().filter_map(|line| line.split_once(",TIMER,"));
    let cpus: Vec<&str> = rows.map(|(cpu, _)| cpu).collect();
    ensure!(cpus == ["0", "2"], "{counts}");
    shares(guest, "offline", "TIMER")
}

/// The samples of the rows that hold all of `texts`.
fn samples_with(report: &SymbolReport, texts: &[&str]) -> u64 {
    let rows = report.0.iter();
    let rows = rows.filter(|(_, names)| texts.iter().all(|text| names.contains(text)));
    rows.map(|(count, _)| count).sum()
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}
