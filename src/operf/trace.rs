//! `--trace`: from the words of the flag to the calls that are traced.

use std::collections::BTreeSet;
use std::path::Path;

use analysis::Pattern;
use host::{Process, ProcessList};
use probes::{Planted, Target};
use recorder::{Probes, Trace};

use crate::cli::{Failure, tell};
use crate::machine::CANNOT_OPEN;
use crate::workload::{Subject, Workload};

/// The image that stands for the system calls.
const SYSTEM: &str = "sys:";

/// What the `words` of `--trace` ask for, unless there are none. The probes that come with it must
/// outlive the recording.
pub fn choose(
    words: &[String],
    workload: &Workload,
) -> Result<(Option<Trace>, Option<Planted>), Failure> {
    let (mut names, mut functions) = (BTreeSet::new(), Vec::new());
    for word in words {
        // In C++ and Rust, `sys::` begins a function's name.
        match word
            .strip_prefix(SYSTEM)
            .filter(|rest| !rest.starts_with(':'))
        {
            Some(pattern) => names.extend(system_calls(pattern)?),
            None => functions.push(word.clone()),
        }
    }
    let is_both = |word: &&String| Trace::system_call_names().contains(word.as_str());
    for word in functions
        .iter()
        .filter(|_| !names.is_empty())
        .filter(is_both)
    {
        tell(format_args!(
            "operf: Tracing the function {word}. The system call is {SYSTEM}{word}."
        ));
    }
    let find = || Trace::system_calls(&names).map_err(|e| Failure::new(e).with_status(CANNOT_OPEN));
    let system_calls = (!names.is_empty()).then(find).transpose()?;
    let planted = (!functions.is_empty()).then(|| plant(&functions, workload));
    let planted = planted.transpose()?;
    let probes = planted.as_ref().map(|planted| Probes {
        entries: planted.entries.clone(),
        returns: planted.returns.clone(),
        sites: planted.sites.clone(),
    });
    let trace = (!words.is_empty()).then(|| Trace {
        system_calls,
        probes: probes.unwrap_or_default(),
    });
    Ok((trace, planted))
}

fn plant(patterns: &[String], workload: &Workload) -> Result<Planted, Failure> {
    let is_named = |process: &Process| workload.attached().iter().any(|p| p.pid == process.pid);
    let pids_of = |processes: &[Process]| processes.iter().map(|process| process.pid).collect();
    let pids: Vec<u32> = match &workload.subject {
        Subject::Cgroup(cgroup) => cgroup.processes(),
        _ if workload.has_children() => pids_of(&ProcessList::now().descendants(is_named)),
        _ => pids_of(workload.attached()),
    };
    let target = match (&workload.subject, &workload.command) {
        (Subject::System, _) => Target::System,
        (Subject::Command, Some(command)) => Target::Command(&command.program),
        _ => Target::Processes(&pids),
    };
    let planted = probes::plant(patterns, target).map_err(|error| match error.is_bad_pattern {
        true => Failure::new(error),
        false => Failure::new(error).with_status(CANNOT_OPEN),
    })?;
    for notice in &planted.notices {
        tell(format_args!("operf: {notice}"));
    }
    Ok(planted)
}

/// The names that `pattern` matches, of which there is at least one.
fn system_calls(pattern: &str) -> Result<Vec<&'static str>, Failure> {
    let (all, matcher) = (Trace::system_call_names(), Pattern::new(pattern));
    let found = Vec::from_iter(
        all.iter()
            .copied()
            .filter(|n| matcher.matches(Path::new(n))),
    );
    if !found.is_empty() {
        return Ok(found);
    }
    let distance = |name: &&str| strsim::damerau_levenshtein(pattern, name);
    let nearest = all.into_iter().min_by_key(distance);
    let cure = match nearest.filter(|name| distance(name) <= 2) {
        Some(name) => format!("Did you mean {SYSTEM}{name}?"),
        None => format!("Give a name or a pattern, as in {SYSTEM}read or '{SYSTEM}*'."),
    };
    Err(Failure::new(format!(
        "--trace={SYSTEM}{pattern} matches no system call of this machine.\n{cure}"
    )))
}
