//! What operf and optop profile.

mod flags;
mod waiter;

use std::ffi::OsString;
use std::time::Duration;

use clap::CommandFactory;
use events::{Choice, Purpose};
use host::{Cgroup, Pending, Process};
use profile::Notice;
use recorder::Scope;

pub use self::flags::{TargetFlags, UnwindFlag};
pub use self::waiter::{Ending, Waiter};
use crate::cli::Failure;
use crate::launcher::{Command, find_command, usage_error};
use crate::machine;

pub struct Workload {
    /// The name of the profiler, for its messages.
    tool: String,
    pub subject: Subject,
    /// The run lasts as long as this command, whether or not it is the subject.
    pub command: Option<Command>,
}

/// What is sampled.
pub enum Subject {
    Command,
    Processes {
        named: Vec<Process>,
        /// Whether the descendants that they already have are sampled too.
        with_children: bool,
    },
    Cgroup(Cgroup),
    System,
}

impl Workload {
    /// What the tool whose flags are `F` was given.
    pub fn of<F: CommandFactory>(flags: &TargetFlags, words: &[OsString]) -> Result<Self, Failure> {
        let tool = F::command().get_name().to_owned();
        let usage = |message| Err(usage_error::<F>(message));
        if flags.children && flags.pid.is_empty() {
            return usage("--children goes with --pid. Any other run has all children anyway.");
        }
        if let Some(cure) = cure_for_subcommand(&tool, words) {
            return Err(usage_error::<F>(cure));
        }
        let has_command = !words.is_empty();
        let subject = match (&flags.pid[..], &flags.cgroup, flags.system_wide) {
            ([], None, false) if has_command => Subject::Command,
            (ids @ [_, ..], None, false) if !has_command => Subject::Processes {
                named: running(ids).map_err(|error| cannot_profile(&error))?,
                with_children: flags.children,
            },
            ([], Some(word), false) => Subject::Cgroup(machine::find_cgroup(&tool, word)?),
            ([], None, true) => Subject::System,
            _ => {
                return usage(
                    "Give exactly one of a command, --pid, --cgroup and --system-wide. \
                     The last two may be followed by a command.",
                );
            }
        };
        let command = find_command::<F>(words)?;
        if let (Subject::Command, Some(command)) = (&subject, &command) {
            command.warn_if_unmeasurable();
        }
        Ok(Self {
            tool,
            subject,
            command,
        })
    }

    /// The events for the words of `--events`.
    pub fn choose_events(&self, specs: &[String], purpose: Purpose) -> anyhow::Result<Vec<Choice>> {
        match self.subject {
            Subject::System | Subject::Cgroup(_) => {
                machine::choose_events_for_cpus(&self.tool, specs, purpose)
            }
            _ => machine::choose_events(&self.tool, specs, purpose),
        }
    }

    /// The error to give when the events cannot be opened.
    pub fn cannot_open(&self, error: recorder::Error) -> anyhow::Error {
        match (error, &self.subject) {
            (recorder::Error::Kernel(error), Subject::System) if error.is_forbidden() => {
                machine::needs_privilege("system-wide profiling").into()
            }
            (recorder::Error::Kernel(error), Subject::Cgroup(_)) if error.is_forbidden() => {
                machine::needs_privilege("profiling of a cgroup").into()
            }
            (recorder::Error::Kernel(error), _) => cannot_profile(&error).into(),
            (error @ recorder::Error::TooManyThreads { .. }, _) => cannot_profile(&error).into(),
            (other, _) => other.into(),
        }
    }

    /// The processes whose exit ends the run.
    pub fn attached(&self) -> &[Process] {
        match &self.subject {
            Subject::Processes { named, .. } => named,
            _ => &[],
        }
    }

    /// Whether the command or one of the named processes is a JVM.
    pub fn has_jvm(&self) -> bool {
        let is_launcher = |command: &Command| jvm::is_launcher(&command.program);
        self.command.as_ref().is_some_and(is_launcher)
            || (self.attached().iter()).any(|&process| jvm::JvmProcess::of(process).is_some())
    }

    /// Tells whether a process is sampled. The recorder also tracks some that are not: all those
    /// outside a cgroup, and the children from before an attach.
    pub fn is_sampled(&self) -> impl Fn(&Process) -> bool + Send + use<> {
        let EarlierDescendants(left_out) = EarlierDescendants::of(self);
        let cgroup = match &self.subject {
            Subject::Cgroup(cgroup) => Some(cgroup.clone()),
            _ => None,
        };
        move |process| {
            let is_member = |cgroup: &Cgroup| cgroup.processes().contains(&process.pid);
            left_out.iter().all(|other| other.pid != process.pid)
                && cgroup.as_ref().is_none_or(is_member)
        }
    }

    pub fn has_children(&self) -> bool {
        matches!(
            self.subject,
            Subject::Processes {
                with_children: true,
                ..
            }
        )
    }

    /// What the recorder opens now. `child` is the forked command, which is sampled from its exec
    /// if `from_exec` is set.
    pub fn scope(&self, child: Option<&Pending>, from_exec: bool) -> Scope {
        // During a delay some may have ended, and their ids may be others' now.
        let running = self.attached().iter().filter(|p| !p.has_ended());
        let pids = running.map(|process| process.pid).collect();
        match (&self.subject, child.map(|child| child.process.pid)) {
            (Subject::System, _) => Scope::System,
            (Subject::Cgroup(cgroup), _) => Scope::Cgroup(cgroup.clone()),
            (_, Some(pid)) => Scope::Child { pid, from_exec },
            (_, None) if self.has_children() => Scope::ProcessTrees(pids),
            (_, None) => Scope::Processes(pids),
        }
    }
}

/// What to type instead, if `words` begin with one of perf's subcommands and no program has its name.
fn cure_for_subcommand(tool: &str, words: &[OsString]) -> Option<String> {
    let (first, rest) = words.split_first()?;
    let instead = match first.to_str()? {
        "record" => tool,
        "report" => "opreport",
        "annotate" => "opannotate",
        _ => return None,
    };
    let missing = Command::find(first, rest).err()?;
    let rest = rest.iter().map(|word| format!(" {}", word.display()));
    Some(format!(
        "{}\n{tool} has no subcommands. Type: {instead}{}",
        missing.lines().next()?,
        String::from_iter(rest)
    ))
}

/// The processes that the threads `ids` belong to, each once.
fn running(ids: &[u32]) -> Result<Vec<Process>, host::Error> {
    host::check_proc_shows_others()?;
    let mut processes = Vec::<Process>::new();
    for &id in ids {
        let process = Process::owning(id).filter(|process| !process.has_ended());
        let process = process.ok_or(host::Error::NoProcess(id))?;
        if processes.iter().all(|known| known.pid != process.pid) {
            processes.push(process);
        }
    }
    Ok(processes)
}

impl std::fmt::Display for Workload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let children = if self.has_children() {
            ", with children"
        } else {
            ""
        };
        match (&self.subject, &self.command, self.attached()) {
            (Subject::System, ..) => write!(f, "the whole system"),
            (Subject::Cgroup(cgroup), ..) => write!(f, "cgroup {}", cgroup.path()),
            // Arguments can hold secrets, and a profile is made to be passed on.
            (_, Some(command), _) => write!(f, "{}", command.program.display()),
            (_, None, [process]) => write!(f, "process {}{children}", process.pid),
            (_, None, several) => write!(
                f,
                "processes {}{children}",
                crate::launcher::pid_list(several)
            ),
        }
    }
}

/// The descendants that the attached processes had before the attach, if they are left out.
/// They inherit no events.
pub struct EarlierDescendants(Vec<Process>);

impl EarlierDescendants {
    pub fn of(workload: &Workload) -> Self {
        let attached = workload.attached();
        if attached.is_empty() || workload.has_children() {
            return Self(Vec::new());
        }
        let is_attached = |process: &Process| attached.iter().any(|a| a.pid == process.pid);
        let mut family = host::ProcessList::now().descendants(is_attached);
        family.retain(|process| !is_attached(process) && process.pid != std::process::id());
        Self(family)
    }

    /// Names the processes for the profile, unless there are none.
    pub fn description(&self) -> Option<String> {
        let text = format!(
            "{}, its children from before the attach",
            crate::launcher::pid_list(&self.0)
        );
        (!self.0.is_empty()).then_some(text)
    }

    /// What to tell the user at the end, unless they have all been idle.
    pub fn warning(&self) -> Option<Notice> {
        let used = |then: &Process| Some(then.now()?.cpu_time().saturating_sub(then.cpu_time()));
        // One that has ended has at least run to do so.
        let active = self
            .0
            .iter()
            .filter(|&process| used(process) != Some(Duration::ZERO));
        let active: Vec<_> = active.copied().collect();
        let time: Duration = active.iter().filter_map(used).sum();
        (!active.is_empty()).then(|| {
            Notice::warning(format!(
                "child processes that were running before the attach are not profiled, and \
                 used at least {:.2} s of CPU time meanwhile: {}.\n",
                time.as_secs_f64(),
                crate::launcher::pid_list(&active)
            ))
            .with_cure("Add --children to profile them too.")
        })
    }
}

fn cannot_profile(error: &impl std::error::Error) -> Failure {
    Failure::new(format!("{error}\nError running profiler")).with_status(machine::CANNOT_OPEN)
}
