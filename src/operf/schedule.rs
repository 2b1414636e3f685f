//! When a run starts and stops sampling.

use std::time::{Duration, Instant};

use anyhow::Result;
use host::Child;
use recorder::{Finished, Recording, Usage};

use crate::cli::tell;
use crate::launcher;
use crate::repeats::{INTERRUPTED, how_it_failed};
use crate::workload::{Ending, Waiter};

pub const ENDED_EARLY: &str = "the run ended during --delay, so nothing was sampled";
pub const STARTED: &str = "operf: Profiler started";

pub fn after(time: Option<Duration>) -> Option<Instant> {
    time.map(|time| Instant::now() + time)
}

pub struct Schedule {
    /// Whether the events were started together with the command.
    pub is_sampling: bool,
    pub delay: Option<Duration>,
    pub duration: Option<Duration>,
    /// When `--duration` ends the run.
    pub deadline: Option<Instant>,
    /// Whether the run is one of several that are meant to be alike.
    pub is_repeated: bool,
    /// How the command failed, once it has.
    pub failure: Option<String>,
}

impl Schedule {
    /// Samples until the run ends, and says what ended it.
    pub fn sample(
        &mut self,
        recording: Recording,
        waiter: &mut Waiter<'_>,
    ) -> (Result<Finished>, Ending) {
        let mut user_time_before = Duration::ZERO;
        let mut wait = || {
            if self.delay.is_some() {
                let ending = waiter.wait(after(self.delay), Some(&recording))?;
                if ending != Ending::TimeIsUp {
                    tell(format_args!("operf: {ENDED_EARLY}"));
                    user_time_before = Duration::MAX;
                    return Ok(ending);
                }
            }
            if !self.is_sampling {
                user_time_before = waiter.user_time().unwrap_or_default();
                recording.resume()?;
                tell(STARTED);
            }
            // Scripts start their load on this line too, so it waits for the delay.
            if waiter.child.is_none() {
                launcher::announce_stop_command("operf", "profiling");
            }
            self.deadline = after(self.duration);
            waiter.wait(self.deadline, Some(&recording))
        };
        let ending = match wait() {
            Ok(ending) => ending,
            Err(error) => return (Err(error), Ending::RecorderFailed),
        };
        self.failure = match ending {
            Ending::Interrupted(_) if self.is_repeated => Some(INTERRUPTED.into()),
            Ending::WorkloadEnded => {
                (waiter.child.as_mut()).and_then(|child| how_it_failed(child.status()?))
            }
            _ => None,
        };
        if let Some(how) = &self.failure {
            recording.note_failure(how);
        }
        let usage = waiter.user_time().map(|time| Usage {
            user: time.saturating_sub(user_time_before),
            visible: (waiter.child.as_ref())
                .filter(|_| self.delay.is_none())
                .map(Child::visible_time),
        });
        (recording.finish(usage).map_err(Into::into), ending)
    }
}
