//! Waiting for the end of a run.

use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::Result;
use host::{Child, Process, Signals, Stop};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use recorder::Recording;

use super::Workload;
use crate::launcher;

/// How often the status line is drawn, and a process that cannot be waited for is looked at.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    TimeIsUp,
    Interrupted(Stop),
    WorkloadEnded,
    RecorderFailed,
}

pub struct Waiter<'a> {
    signals: &'a Signals,
    pub child: Option<Child>,
    workload: &'a Workload,
    /// The attached processes that still run, each with a descriptor that tells of its end.
    running: Vec<(Process, Option<OwnedFd>)>,
    /// A command has the terminal to itself.
    shows_status: bool,
}

impl<'a> Waiter<'a> {
    pub fn new(workload: &'a Workload, signals: &'a Signals) -> Self {
        let attached = workload.attached();
        Self {
            signals,
            child: None,
            workload,
            running: attached.iter().map(|p| (*p, p.end_notice())).collect(),
            shows_status: workload.command.is_none() && host::is_in_foreground(),
        }
    }

    pub fn wait(
        &mut self,
        until: Option<Instant>,
        recording: Option<&Recording>,
    ) -> Result<Ending> {
        let status_line = recording
            .filter(|_| self.shows_status)
            .map(|_| status_line());
        let must_look = status_line.is_some() || self.running.iter().any(|(_, end)| end.is_none());
        loop {
            if let Some(stop) = self.signals.take() {
                return Ok(Ending::Interrupted(stop));
            }
            if self.has_workload_ended() {
                return Ok(Ending::WorkloadEnded);
            }
            if recording.is_some_and(Recording::has_failed) {
                return Ok(Ending::RecorderFailed);
            }
            let left = until.map(|until| until.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Ok(Ending::TimeIsUp);
            }
            if let Some((line, progress)) =
                status_line.as_ref().zip(recording.map(Recording::progress))
            {
                let (samples, lost) = (HumanCount(progress.samples()), HumanCount(progress.lost()));
                line.set_message(format!("{samples} samples, {lost} lost"));
            }
            let ends = self.running.iter().filter_map(|(_, end)| end.as_ref());
            let descriptors = ends.map(AsFd::as_fd).chain([self.signals.as_fd()]);
            let timeout = left
                .into_iter()
                .chain(must_look.then_some(LOOK_AGAIN))
                .min();
            host::wait_for_any(descriptors.chain(recording.map(AsFd::as_fd)), timeout)?;
        }
    }

    fn has_workload_ended(&mut self) -> bool {
        self.running.retain(|(process, _)| !process.has_ended());
        match &mut self.child {
            Some(child) => child.status().is_some(),
            None => self.running.is_empty() && !self.workload.attached().is_empty(),
        }
    }

    /// The time that the workload has spent in user space, where that can be told.
    pub fn user_time(&self) -> Option<Duration> {
        match (&self.child, self.workload.attached()) {
            (Some(child), _) => Some(child.user_time()),
            (None, []) => None,
            (None, attached) if self.workload.has_children() => {
                let is_attached = |p: &Process| attached.iter().any(|a| a.pid == p.pid);
                let family = host::ProcessList::now().descendants(is_attached);
                (!family.is_empty()).then(|| family.iter().map(|p| p.user_time).sum())
            }
            (None, attached) => attached.iter().map(|p| Some(p.now()?.user_time)).sum(),
        }
    }

    /// The command's status. If it has not ended by itself, it is ended now.
    pub fn conclude(self, ending: Ending) -> Result<Option<ExitStatus>> {
        let Some(mut child) = self.child else {
            return Ok(None);
        };
        Ok(match ending {
            Ending::WorkloadEnded => {
                launcher::tell_of_survivors(&mut child, "profiled", "operf --pid");
                (child.status()).inspect(|&s| launcher::tell_failure("profiled app", s))
            }
            Ending::Interrupted(stop) => child.end(stop, self.signals)?,
            Ending::TimeIsUp | Ending::RecorderFailed => {
                child.end(Stop::BY_ITSELF, self.signals)?
            }
        })
    }
}

/// The line is wiped when it is dropped.
fn status_line() -> ProgressBar {
    let style = ProgressStyle::with_template("operf: {elapsed_precise}, {msg}");
    ProgressBar::new_spinner().with_style(style.expect("the template is valid"))
}
