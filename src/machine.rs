//! This machine's settings, and the events that it gives for what the user asked.

use std::path::Path;

use anyhow::Result;
use events::{Choice, Choices, Host, Purpose};
use host::Cgroup;
use profile::Notice;

use crate::cli::{Failure, tell};

/// The status when the kernel will not open the events.
pub const CANNOT_OPEN: u8 = 2;

/// The events for the words of `--events`. Any fallback is announced on stderr.
pub fn choose_events(tool: &str, specs: &[String], purpose: Purpose) -> Result<Vec<Choice>> {
    let chosen = events::choose(specs, purpose, &Host::detect(), &perf::Probe);
    announce(tool, chosen)
}

/// Like [`choose_events`], for sampling whole CPUs.
pub fn choose_events_for_cpus(
    tool: &str,
    specs: &[String],
    purpose: Purpose,
) -> Result<Vec<Choice>> {
    let chosen = events::choose_for_cpus(specs, purpose, &Host::detect(), &perf::Probe);
    announce(tool, chosen)
}

fn announce(tool: &str, chosen: Result<Choices, events::Error>) -> Result<Vec<Choice>> {
    let choices = chosen.map_err(|error| match error.is_bad_specification() {
        true => Failure::new(error),
        false => Failure::new(error).with_status(CANNOT_OPEN),
    })?;
    choices
        .notices
        .iter()
        .for_each(|notice| tell(format_args!("{tool}: {notice}")));
    Ok(choices.events)
}

/// A warning, if the list of the kernel's symbols cannot be read at all.
pub fn missing_kernel_names(kernel: &symbols::RunningKernel) -> Option<Notice> {
    let error = kernel.list_error()?;
    Some(Notice::warning(format!(
        "cannot read /proc/kallsyms ({error}), so the kernel's samples go under no-vmlinux."
    )))
}

/// The cgroup that the value of `--cgroup` names.
pub fn find_cgroup(tool: &str, word: &Path) -> Result<Cgroup, Failure> {
    let unknown = |error| Failure::new(format!("{tool}: {error}")).with_status(CANNOT_OPEN);
    let cgroup = Cgroup::find(word).map_err(unknown)?;
    if cgroup.processes().is_empty() {
        tell(format_args!(
            "{tool}: The cgroup {} has no processes yet.",
            cgroup.path()
        ));
    }
    Ok(cgroup)
}

/// OProfile's words for a user who may not do `what` on whole CPUs.
pub fn needs_privilege(what: &str) -> Failure {
    Failure::new(format!(
        "To do {what}, either you must be root or\n\
         /proc/sys/kernel/perf_event_paranoid must be set to 0 or -1."
    ))
}
