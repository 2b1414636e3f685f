//! Opens the counters of a run mode.

use std::collections::BTreeSet;

use anyhow::Result;
use events::Encoding;
use perf::{CounterScope, Counters, Process};

use super::flags::RunMode;
use crate::cli::{Failure, tell};
use crate::host;

/// `child` is the forked command.
pub fn open(mode: &RunMode, child: Option<u32>, events: &[Vec<Encoding>]) -> Result<Vec<Counters>> {
    let each = |ids: &[u32], scope: fn(u32) -> CounterScope| {
        let open = |&id| Counters::open(scope(id), events).map(|counters| vec![counters]);
        Vec::from_iter(ids.iter().map(open))
    };
    let attempts = match mode {
        RunMode::Command(_) => each(child.as_slice(), CounterScope::Child),
        RunMode::System => each(&perf::online_cpus()?, CounterScope::Cpu),
        RunMode::Cpus(cpus) => each(cpus, CounterScope::Cpu),
        RunMode::Threads(tids) => each(tids, CounterScope::Thread),
        RunMode::Cgroup(cgroup) => {
            let open = |cpu| Counters::open_in_cgroup(cgroup, cpu, events);
            vec![perf::online_cpus()?.into_iter().map(open).collect()]
        }
        RunMode::Processes(ids) => {
            perf::check_proc_shows_others().map_err(failure)?;
            // Two ids of one process must not count it twice.
            let owner = |&id| Process::owning(id).map_or(id, |process| process.pid);
            let pids = BTreeSet::from_iter(ids.iter().map(owner)).into_iter();
            pids.map(|pid| Counters::open_process(pid, events))
                .collect()
        }
    };
    let mut opened = Vec::new();
    for attempt in attempts {
        match attempt {
            Ok(counters) => opened.extend(counters),
            Err(missing @ perf::Error::NoProcess(_)) => tell(missing),
            Err(error) => return Err(refusal(&error, mode).into()),
        }
    }
    if opened.is_empty() {
        return Err(failure("No valid tasks to monitor -- quitting.").into());
    }
    Ok(opened)
}

fn refusal(error: &perf::Error, mode: &RunMode) -> Failure {
    match (error.is_forbidden(), mode) {
        (true, RunMode::System) => host::needs_privilege("system-wide event counting"),
        (true, RunMode::Cpus(_)) => host::needs_privilege("cpu-list event counting"),
        (true, RunMode::Cgroup(_)) => host::needs_privilege("event counting in a cgroup"),
        _ => failure(error),
    }
}

fn failure(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("{cause}\nError running ocount")).with_status(host::CANNOT_OPEN)
}
