//! What operf profiles, and waiting for the end of it.

use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use perf::{Child, Process, Signals, Stop};

use super::flags::Flags;
use crate::cli::Failure;
use crate::host;
use crate::launcher::{self, Command, usage_error};
use crate::recording::Recording;

/// How often the status line is drawn, and a process that cannot be waited for is looked at.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

pub enum Subject {
    Command(Command),
    Process(Process),
    System,
}

impl Subject {
    pub fn of(flags: &Flags) -> Result<Self, Failure> {
        match (
            flags.shared.command.as_slice(),
            flags.pid,
            flags.system_wide,
        ) {
            ([name, arguments @ ..], None, false) => Command::find(name, arguments)
                .map(Self::Command)
                .map_err(usage_error::<Flags>),
            ([], Some(pid), false) => {
                let process = Process::owning(pid).filter(|process| !process.has_ended());
                process
                    .map(Self::Process)
                    .ok_or_else(|| cannot_profile(&perf::Error::NoProcess(pid)))
            }
            ([], None, true) => Ok(Self::System),
            _ => Err(usage_error::<Flags>(
                "Give exactly one of a command, --pid and --system-wide.",
            )),
        }
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            // Arguments can hold secrets, and a profile is made to be passed on.
            Self::Command(command) => write!(f, "{}", command.program.display()),
            Self::Process(process) => write!(f, "process {}", process.pid),
            Self::System => write!(f, "the whole system"),
        }
    }
}

pub fn cannot_profile(error: &perf::Error) -> Failure {
    Failure::new(format!("{error}\nError running profiler")).with_status(host::CANNOT_OPEN)
}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    TimeIsUp,
    Interrupted(Stop),
    SubjectEnded,
    Failed,
}

pub struct Watch<'a> {
    signals: &'a Signals,
    pub child: Option<Child>,
    process: Option<Process>,
    process_ended: Option<OwnedFd>,
    /// A command has the terminal to itself.
    shows_status: bool,
}

impl<'a> Watch<'a> {
    pub fn new(subject: &Subject, signals: &'a Signals) -> Self {
        let process = if let Subject::Process(process) = subject {
            Some(*process)
        } else {
            None
        };
        let process_ended = process.and_then(|process| process.end_notice());
        let shows_status = !matches!(subject, Subject::Command(_)) && perf::is_in_foreground();
        Self {
            signals,
            child: None,
            process,
            process_ended,
            shows_status,
        }
    }

    pub fn wait(&mut self, limit: Option<Duration>, recording: Option<&Recording>) -> Result<Wait> {
        let began = Instant::now();
        let status_line = recording
            .filter(|_| self.shows_status)
            .map(|_| status_line());
        let must_look =
            status_line.is_some() || self.process.is_some() && self.process_ended.is_none();
        loop {
            if let Some(stop) = self.signals.take() {
                return Ok(Wait::Interrupted(stop));
            }
            let child_ended = self
                .child
                .as_mut()
                .is_some_and(|child| child.status().is_some());
            if child_ended || self.process.is_some_and(|process| process.has_ended()) {
                return Ok(Wait::SubjectEnded);
            }
            if recording.is_some_and(Recording::has_failed) {
                return Ok(Wait::Failed);
            }
            let left = limit.map(|limit| limit.saturating_sub(began.elapsed()));
            if left == Some(Duration::ZERO) {
                return Ok(Wait::TimeIsUp);
            }
            if let Some((line, progress)) =
                status_line.as_ref().zip(recording.map(Recording::progress))
            {
                let (samples, lost) = (HumanCount(progress.samples()), HumanCount(progress.lost()));
                line.set_message(format!("{samples} samples, {lost} lost"));
            }
            let descriptors = [self.signals.as_fd()].into_iter();
            let descriptors = descriptors.chain(self.process_ended.as_ref().map(AsFd::as_fd));
            let timeout = left
                .into_iter()
                .chain(must_look.then_some(LOOK_AGAIN))
                .min();
            perf::wait_for_any(descriptors.chain(recording.map(AsFd::as_fd)), timeout)?;
        }
    }

    /// The time that the subject has spent in user space, where that can be told.
    pub fn user_time(&self) -> Option<Duration> {
        let attached = || Some(self.process?.now()?.user_time);
        self.child.as_ref().map(Child::user_time).or_else(attached)
    }

    /// The command's status. If it has not ended by itself, it is ended now.
    pub fn conclude(self, end: Wait) -> Result<Option<ExitStatus>> {
        let Some(mut child) = self.child else {
            return Ok(None);
        };
        Ok(match end {
            Wait::SubjectEnded => child
                .status()
                .inspect(|&s| launcher::tell_failure("profiled app", s)),
            Wait::Interrupted(stop) => child.end(stop, self.signals)?,
            Wait::TimeIsUp | Wait::Failed => child.end(Stop::BY_ITSELF, self.signals)?,
        })
    }
}

/// It is wiped when dropped.
fn status_line() -> ProgressBar {
    let style = ProgressStyle::with_template("operf: {elapsed_precise}, {msg}");
    ProgressBar::new_spinner().with_style(style.expect("the template is valid"))
}
