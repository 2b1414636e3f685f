//! Finding the CPU and its events, sampling and counting.

use anyhow::ensure;

use super::figures::{counted, cpu_time, kernel_symbols, same_report, shares};
use super::{Architecture, Guest, Kernel, Results, Verdict, Verdicts};

const LOOP_INSTRUCTIONS: f64 = 400e6;

pub fn checks(guest: &Guest, results: &Results) -> Verdicts {
    let (cpu, default, named) = match guest.architecture {
        Architecture::S390x => ("IBM z15", "TIMER", None),
        Architecture::Ppc64 | Architecture::Ppc64le => {
            ("ppc64 POWER10", "CYCLES", Some("PM_RUN_INST_CMPL"))
        }
        Architecture::Aarch64 => ("ARM Neoverse N1", "CPU_CYCLES", Some("CPU_CYCLES")),
        _ if matches!(guest.kernel, Kernel::Given(_)) => ("Intel Core/i7", "TIMER", None),
        Architecture::X86_64 => ("Intel Ice Lake server", "TIMER", None),
    };
    let mut verdicts = vec![
        ("CPU and default event", detection(results, cpu, default)),
        ("default event as root", shares(results, "default", default)),
        ("default event as a user", user_profile(results, default)),
        (
            "kernel symbols",
            kernel_symbols(results, "kernel", "kallsyms"),
        ),
        (
            "the same report on this machine",
            same_report(results, "default", "--symbols"),
        ),
        (
            "the same report of the kernel",
            same_report(results, "kernel", "--symbols"),
        ),
    ];
    // Other kernels take 3 for 2.
    if !matches!(guest.kernel, Kernel::Given(_)) {
        verdicts.push(("perf_event_paranoid 3", forbidden(results)));
    }
    match named {
        Some(event) => verdicts.extend([
            ("named table event", shares(results, "named", event)),
            (
                "instructions of a loop, as root",
                loop_count(results, "count"),
            ),
            (
                "instructions of a loop, as a user",
                loop_count(results, "count-user"),
            ),
            ("instructions of sleep 1", sleep_count(results)),
        ]),
        None => verdicts.extend([
            ("CPU time, as root", cpu_time(results, "count")),
            ("CPU time, as a user", cpu_time(results, "count-user")),
            ("INST_RETIRED without counters", no_counters(results)),
            (
                "the timer in place of cycles",
                shares(results, "named", "TIMER"),
            ),
        ]),
    }
    verdicts
}

fn detection(results: &Results, cpu: &str, default: &str) -> Verdict {
    let printed = results.step("ophelp")?.stdout;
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

fn user_profile(results: &Results, event: &str) -> Verdict {
    let ran = results.step("default-user")?;
    let is_told_once = ran.stderr.matches("user space only").count() == 1;
    ensure!(is_told_once && !ran.stdout.contains("kallsyms"), "{ran:?}");
    shares(results, "default-user", event)
}

fn loop_count(results: &Results, step: &str) -> Verdict {
    let count = counted(&results.step(step)?.stdout, "INST_RETIRED")?;
    let figures = format!("{count} for {LOOP_INSTRUCTIONS}");
    ensure!((count / LOOP_INSTRUCTIONS - 1.0).abs() <= 0.01, "{figures}");
    Ok(figures)
}

fn sleep_count(results: &Results) -> Verdict {
    let count = counted(&results.step("sleep")?.stdout, "INST_RETIRED")?;
    ensure!(count > 0.0, "nothing was counted");
    Ok(count.to_string())
}

fn no_counters(results: &Results) -> Verdict {
    let ran = results.any_step("sleep")?;
    let says = |text| ran.stderr.contains(text);
    let is_explained = says("no hardware counters") && says("work here: TIMER, PAGE_FAULTS");
    ensure!(ran.status != Some(0) && is_explained, "{ran:?}");
    Ok("refused, with the events that work".to_owned())
}

fn forbidden(results: &Results) -> Verdict {
    for step in ["forbidden-operf", "forbidden-ocount"] {
        let ran = results.any_step(step)?;
        let is_named = ran.stderr.contains("perf_event_paranoid is 3");
        ensure!(ran.status != Some(0) && is_named, "{ran:?}");
    }
    Ok("refused, with the setting named".to_owned())
}
