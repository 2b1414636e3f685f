//! Traced system calls of `calls`, which knows their numbers, files and least durations.

use anyhow::{Result, ensure};

use super::figures::Stacks;
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("system calls by name", by_name(results)),
        ("durations and errors of calls", durations(results)),
        ("files of calls", files(results)),
        ("calls of the whole system", of_the_system(results)),
        ("tracing as a user is refused", refusal(results)),
    ]
}

/// The number of the step's calls that `words` select.
fn calls(results: &Results, step: &str, words: &[&str]) -> Result<u64> {
    Ok(Stacks::of(results, step, &[&["event:CALLS"], words].concat())?.total())
}

fn by_name(results: &Results) -> Verdict {
    let stacks = Stacks::of(results, "trace-flood", &["event:CALLS", "call:getppid"])?;
    let with_stacks = stacks.count(|frames| frames == ["syscall"]);
    ensure!((stacks.total(), with_stacks) == (800, 800), "{stacks:?}");
    let in_often = stacks.count(|frames| frames == ["often", "syscall"]);
    Ok(format!(
        "800 of 800, and {in_often} of 600 with their caller"
    ))
}

fn durations(results: &Results) -> Verdict {
    let count = |word| calls(results, "trace-naps", &[word]);
    let (failed, slow) = (count("error:EFAULT")?, count("latency:6ms..")?);
    let (all, slept) = (count("call:nanosleep")?, count("latency:200us..")?);
    let figures = format!("{all} calls, {failed} failed, {slept} from 0.2 ms, {slow} from 6 ms");
    ensure!(
        all == 21 && failed == 1 && slept >= 20 && slow >= 1,
        "{figures}"
    );
    Ok(figures)
}

fn files(results: &Results) -> Verdict {
    let mut named = 0;
    for (call, file) in [
        ("call:fsync", "file:*/synced"),
        ("call:*lseek", "file:*/sought"),
    ] {
        let count = |word| calls(results, "trace-files", &[word]);
        let right = calls(results, "trace-files", &[call, file])?;
        ensure!(
            count(call)? == 30 && count(file)? == right,
            "{file} is wrong"
        );
        named += right;
    }
    Ok(format!("{named} of 60 named, none wrongly"))
}

fn of_the_system(results: &Results) -> Verdict {
    let counted = calls(results, "trace-system", &["call:getppid", "thread:calls"])?;
    ensure!(counted == 800, "{counted} of 800");
    Ok("800 of 800".to_owned())
}

fn refusal(results: &Results) -> Verdict {
    let told = results.step("trace-user")?.stderr;
    ensure!(told.contains("root"), "{told}");
    Ok("with the cure".to_owned())
}
