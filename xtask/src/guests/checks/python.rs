//! Python's frames.

use anyhow::ensure;

use super::figures::{Stacks, percent};
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    let shares = Stacks::of(results, "python-shares", &[]);
    vec![
        (
            "Python's shares",
            shares.and_then(|stacks| stacks.shares(|frame| frame)),
        ),
        ("Python's stacks", chains(results, "python-chains")),
        (
            "Python's stacks, as a user",
            chains(results, "python-chains-user"),
        ),
        ("a waiting Python", nap(results)),
    ]
}

/// Checks the calls of under a microsecond, in which only a7 or a7_ calls a8, and so on.
fn chains(results: &Results, step: &str) -> Verdict {
    fn link(frame: &str) -> Option<(&str, usize)> {
        let (chain, depth) = frame.trim_end_matches('_').split_at_checked(1)?;
        Some((chain, depth.parse().ok()?)).filter(|_| "abc".contains(chain))
    }
    let stacks = Stacks::of(results, step, &[])?;
    for (frames, _) in &stacks.0 {
        let mut links = Vec::from_iter(frames.iter().filter_map(|frame| link(frame)));
        links.dedup();
        let can_exist = (0..)
            .zip(&links)
            .all(|(depth, &link)| link == (links[0].0, depth));
        ensure!(can_exist, "{}", frames.join(";"));
    }
    let deep = stacks.count(|frames| frames[0] == "all_chains");
    let with_frames = stacks.count(|frames| frames[0] == "<module>");
    let is_whole =
        |frames: &[&str]| frames[0] == "__libc_start_main" && frames.contains(&"<module>");
    let whole = percent(stacks.count(is_whole), with_frames);
    // Starting, parsing and ending run no function, and take a seventh of an emulated run.
    let is_unread = |frames: &[&str]| frames[0] == "_PyEval_EvalFrameDefault";
    let running = with_frames + stacks.count(is_unread);
    let share = percent(with_frames, running);
    let figures = format!(
        "{share:.1}% of {running} samples in the evaluator have Python's frames, and {whole:.1}% of those are whole"
    );
    ensure!(deep >= 300 && share >= 85.0 && whole >= 95.0, "{figures}");
    Ok(figures)
}

fn nap(results: &Results) -> Verdict {
    let stacks = Stacks::of(results, "python-nap", &["state:blocked"])?;
    let asleep = stacks.count(|frames| frames.starts_with(&["<module>", "nap"]));
    ensure!(asleep.abs_diff(1000) <= 50, "{stacks:?}");
    Ok(format!("{asleep} ms in nap for 1000"))
}
