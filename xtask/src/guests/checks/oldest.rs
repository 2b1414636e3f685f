//! What the kernels of RHEL 6 and SLES 11 cannot do, and the tools must say so.

use anyhow::ensure;

use super::stacks::{is_spinning, whole_stacks};
use super::{Job, Results, Verdict, Verdicts};

/// The checks that take the place of those of `job`, if the guest's kernel is too old for that job.
pub fn checks(job: Job, results: &Results) -> Option<Verdicts> {
    let release = results.step("release").ok()?.stdout;
    let is_3_0 = release.starts_with("3.0.");
    let is_oldest = is_3_0 || release.starts_with("2.6.");
    let verdict = match job {
        Job::Stacks if is_3_0 => ("-g follows frame pointers", replaced(results)),
        // RHEL 6's timer loses the frame pointer, so the kernel's chains have no callers.
        Job::Stacks if is_oldest => (
            "stacks without frame pointers",
            whole_stacks(results, "stacks", is_spinning),
        ),
        Job::Tracing if is_oldest => ("--trace is refused", refused(results, "trace-flood")),
        Job::WallClock if is_oldest => ("--wall-clock is refused", refused(results, "wall-clock")),
        _ => return None,
    };
    Some(vec![verdict])
}

fn replaced(results: &Results) -> Verdict {
    let told = results.step("stacks")?.stderr;
    ensure!(told.contains("cannot copy user stacks"), "{told}");
    Ok("and says why".to_owned())
}

fn refused(results: &Results, step: &str) -> Verdict {
    let ran = results.any_step(step)?;
    let says = |text| ran.stderr.contains(text);
    let has_cause = says("is not possible: this kernel") || says("cannot trace system calls: ");
    ensure!(ran.status != Some(0) && has_cause, "{ran:?}");
    Ok(ran.stderr.lines().next().unwrap_or_default().to_owned())
}
