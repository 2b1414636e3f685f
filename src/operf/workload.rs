//! What operf profiles.

use std::time::Duration;

use perf::Process;

use super::flags::Flags;
use crate::cli::Failure;
use crate::host;
use crate::launcher::{Command, usage_error};

pub enum Workload {
    Command(Command),
    Processes(Vec<Process>),
    System,
}

impl Workload {
    pub fn of(flags: &Flags) -> Result<Self, Failure> {
        let command = flags.shared.command.as_slice();
        match (command, flags.pid.as_slice(), flags.system_wide) {
            ([name, arguments @ ..], [], false) => Command::find(name, arguments)
                .map(Self::Command)
                .map_err(usage_error::<Flags>),
            ([], ids @ [_, ..], false) => {
                let processes = running(ids).map_err(|error| cannot_profile(&error));
                processes.map(Self::Processes)
            }
            ([], [], true) => Ok(Self::System),
            _ => Err(usage_error::<Flags>(
                "Give exactly one of a command, --pid and --system-wide.",
            )),
        }
    }

    /// The processes that operf attaches to.
    pub fn attached(&self) -> &[Process] {
        match self {
            Self::Processes(processes) => processes,
            _ => &[],
        }
    }
}

/// The processes that the threads `ids` belong to, each once.
fn running(ids: &[u32]) -> Result<Vec<Process>, perf::Error> {
    perf::check_proc_shows_others()?;
    let mut processes = Vec::<Process>::new();
    for &id in ids {
        let process = Process::owning(id).filter(|process| !process.has_ended());
        let process = process.ok_or(perf::Error::NoProcess(id))?;
        if processes.iter().all(|known| known.pid != process.pid) {
            processes.push(process);
        }
    }
    Ok(processes)
}

impl std::fmt::Display for Workload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            // Arguments can hold secrets, and a profile is made to be passed on.
            Self::Command(command) => write!(f, "{}", command.program.display()),
            Self::Processes(processes) => match processes.as_slice() {
                [process] => write!(f, "process {}", process.pid),
                _ => write!(f, "processes {}", crate::launcher::pid_list(processes)),
            },
            Self::System => write!(f, "the whole system"),
        }
    }
}

/// The descendants that the attached processes had before the attach. They inherit no events.
pub struct EarlierDescendants(Vec<Process>);

impl EarlierDescendants {
    pub fn of(attached: &[Process]) -> Self {
        if attached.is_empty() {
            return Self(Vec::new());
        }
        let is_attached = |process: &Process| attached.iter().any(|a| a.pid == process.pid);
        let mut family = Process::descendants(is_attached);
        family.retain(|process| !is_attached(process) && process.pid != std::process::id());
        Self(family)
    }

    /// A line for the run's settings, unless there are none.
    pub fn setting(&self) -> Option<(String, String)> {
        let text = format!(
            "{}, its children from before the attach",
            crate::launcher::pid_list(&self.0)
        );
        (!self.0.is_empty()).then(|| (profile::Run::NOT_PROFILED.to_owned(), text))
    }

    /// What to tell the user at the end, unless they have all been idle.
    pub fn warning(&self) -> Option<String> {
        let used = |then: &Process| Some(then.now()?.cpu_time().saturating_sub(then.cpu_time()));
        // One that has ended has at least run to do so.
        let active = self
            .0
            .iter()
            .filter(|&process| used(process) != Some(Duration::ZERO));
        let active: Vec<_> = active.copied().collect();
        let time: Duration = active.iter().filter_map(used).sum();
        (!active.is_empty()).then(|| {
            format!(
                "warning: child processes that were running before the attach are not profiled, and \
                 used at least {:.2} s of CPU time meanwhile: {}.\n\
                 Add them to --pid, or use --system-wide.",
                time.as_secs_f64(),
                crate::launcher::pid_list(&active)
            )
        })
    }
}

pub fn cannot_profile(error: &perf::Error) -> Failure {
    Failure::new(format!("{error}\nError running profiler")).with_status(host::CANNOT_OPEN)
}
