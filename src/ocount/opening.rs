//! Choosing the events and opening the counters, with the words and statuses for their failures.

use anyhow::Result;
use count::{AllCounters, CountSummary, Error, RunMode};
use events::Purpose;
use perf::CountedEvent;
use profile::Notice;

use crate::cli::{Failure, tell};
use crate::machine;

pub fn notify(notice: Notice) {
    tell(format_args!("ocount: {notice}"));
}

/// The usual events that this machine has, and then those of `specs`.
pub fn summary(specs: &[String], mode: &RunMode) -> Result<CountSummary> {
    // If not even the timer can be counted, this gives the reason.
    machine::choose_events("ocount", &["TIMER".into()], Purpose::Count)?;
    let mut summary = CountSummary::choose(mode, notify);
    if !specs.is_empty() {
        summary.add(machine::choose_events("ocount", specs, Purpose::Count)?);
    }
    if !summary.missing.is_empty() {
        let missing = summary.missing.join(", ");
        let notice = Notice::advice(format!(
            "Leaving out what cannot be counted here: {missing}."
        ));
        notify(notice.with_cure("ocount --events=NAME says why."));
    }
    Ok(summary)
}

pub fn counters(
    mode: &RunMode,
    child: Option<u32>,
    events: Vec<CountedEvent>,
) -> Result<AllCounters> {
    AllCounters::open(mode, child, events, tell).map_err(|error| match error {
        Error::Refused(cause) => refusal(&cause, mode).into(),
        Error::NoTasks => failure(error).into(),
        other => other.into(),
    })
}

fn refusal(error: &perf::Error, mode: &RunMode) -> Failure {
    match (error.is_forbidden(), mode) {
        (true, RunMode::System) => machine::needs_privilege("system-wide event counting"),
        (true, RunMode::Cpus(_)) => machine::needs_privilege("cpu-list event counting"),
        (true, RunMode::Cgroup(_)) => machine::needs_privilege("event counting in a cgroup"),
        _ => failure(error),
    }
}

fn failure(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("{cause}\nError running ocount")).with_status(machine::CANNOT_OPEN)
}
