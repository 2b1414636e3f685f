//! `ocount --summary` on POWER9. QEMU counts no branches, so there is no ratio of them to judge.

use anyhow::ensure;

use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("the summary, as root", summary(results, "summary")),
        ("the summary, as a user", summary(results, "summary-user")),
        (
            "the summary of a whole CPU",
            summary(results, "summary-system"),
        ),
    ]
}

fn summary(results: &Results, step: &str) -> Verdict {
    let ran = results.step(step)?;
    let has_row = |name| ran.stdout.contains(&format!("\n{name},"));
    let has_rows = ["branches", "branch-misses", "instructions_per_cycle"].map(has_row);
    let is_told = ran.stderr.contains("branch-misses is counted apart");
    ensure!(has_rows == [true; 3] && is_told, "{ran:?}");
    Ok("the branch events are counted apart".to_owned())
}
