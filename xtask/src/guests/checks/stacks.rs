//! Call stacks of programs without frame pointers, and of the kernel.

use anyhow::ensure;

use super::figures::{SHARES, Stacks, percent, same_report};
use super::{Architecture, Guest, Results, Verdict, Verdicts};

pub fn checks(guest: &Guest, results: &Results) -> Verdicts {
    let mut verdicts = vec![
        (
            "stacks without frame pointers",
            whole_stacks(results, "stacks", is_spinning),
        ),
        (
            "stacks in a signal handler",
            whole_stacks(results, "handler", is_handling),
        ),
        (
            "the same call graph on this machine",
            same_report(results, "stacks", "--callgraph"),
        ),
    ];
    // The s390x guest's kernel follows no user chains, and its own still give false self-calls.
    if guest.architecture != Architecture::S390x {
        let verdict = no_self_calls(results, "kernel-stacks");
        verdicts.push(("no false recursion in the kernel", verdict));
        let verdict = no_self_calls(results, "chains");
        verdicts.push(("no false recursion by frame pointers", verdict));
    }
    verdicts
}

pub fn is_spinning(frames: &[&str]) -> bool {
    matches!(frames, ["main", "outer", name, ..] if SHARES.iter().any(|share| share.0 == *name))
}

fn is_handling(frames: &[&str]) -> bool {
    matches!(
        frames,
        ["main", "interrupted"] | ["main", "interrupted", _, "in_handler", ..]
    )
}

/// Checks that nearly all stacks have a run of innermost frames for which `is_whole` holds.
pub fn whole_stacks(results: &Results, step: &str, is_whole: fn(&[&str]) -> bool) -> Verdict {
    let stacks = Stacks::of(results, step, &[])?;
    let (whole, all) = (stacks.count(is_whole), stacks.total());
    ensure!(
        all >= 100 && percent(whole, all) >= 95.0,
        "{whole} of {all} are whole:\n{stacks:?}"
    );
    Ok(format!("{whole} of {all} whole down to main"))
}

/// Checks a step in which nothing recurses. POWER's kernel puts the link register and the slot
/// where it is saved into each chain, and either may be stale.
fn no_self_calls(results: &Results, step: &str) -> Verdict {
    let stacks = Stacks::of(results, step, &[])?;
    for (frames, count) in &stacks.0 {
        // The first frame is the program.
        let is_self_call = |pair: &[String]| pair[0] == pair[1] && is_one_function(&pair[0]);
        let calls_itself = frames[1..].windows(2).any(is_self_call);
        ensure!(!calls_itself, "{} {count}", frames.join(";"));
    }
    let deep = stacks.count(|frames| frames.len() > 4);
    ensure!(deep >= 100, "only {deep} stacks have callers:\n{stacks:?}");
    Ok(format!("none in {} stacks", stacks.total()))
}

/// A name in brackets stands for a whole image, and the C library's clock_gettime calls the vDSO's.
fn is_one_function(name: &str) -> bool {
    !name.starts_with('[') && !name.ends_with("clock_gettime")
}
