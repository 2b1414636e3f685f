//! Where the samples come from: a recording of optop's own, or one that another program makes.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use analysis::notices::shortcomings;
use anyhow::{Result, bail};
use events::Purpose;
use host::Signals;
use live::Window;
use profile::Profile;
use recorder::{OpenRecorder, Plan, ReadAhead, RecentSamples, Recording, Unwind};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use sampledb::SessionStore;
use symbols::RunningKernel;

use super::flags::Flags;
use crate::cli::tell;
use crate::machine;
use crate::operf::wall_clock;
use crate::workload::{EarlierDescendants, Ending, Waiter, Workload};

/// How often the last seconds are read anew.
pub const REFRESH: Duration = Duration::from_secs(1);

/// The default event's samples in a second on a busy CPU. A task's own events miss all threads
/// that end within one period, so those events have a shorter period.
const HZ_OF_A_CPU: f64 = 200.0;
const HZ_OF_A_TASK: f64 = 1000.0;

pub struct Feed<'a> {
    /// What is profiled, for people to read.
    pub subject: String,
    length: Duration,
    signals: &'a Signals,
    source: Source<'a>,
    ending: Ending,
}

enum Source<'a> {
    Own(Box<OwnRecording<'a>>),
    Followed(PathBuf),
}

struct OwnRecording<'a> {
    recording: Recording,
    recent: RecentSamples,
    waiter: Waiter<'a>,
    left_out: EarlierDescendants,
}

impl<'a> Feed<'a> {
    pub fn start(flags: &Flags, workload: &'a Workload, signals: &'a Signals) -> Result<Self> {
        let wants_callers = flags.callgraph || flags.is_wall_clock() || !flags.batch;
        let unwind = (flags.unwind.map(Unwind::from)).or(wants_callers.then_some(Unwind::Auto));
        let purpose = Purpose::Sample {
            callgraph: unwind.is_some(),
        };
        let mut plan = Plan::new(match flags.is_wall_clock() {
            true => vec![wall_clock::event::<Flags>(flags.events.as_slice())?],
            false => workload.choose_events(flags.events.as_slice(), purpose)?,
        });
        plan.expects_jvm = workload.has_jvm();
        let kernel = RunningKernel::new(None)?;
        let mut encodings = plan.events.iter().flat_map(|choice| &choice.encodings);
        let samples_kernel = encodings.any(|encoding| !encoding.exclude_kernel);
        let no_names = machine::missing_kernel_names(&kernel);
        no_names.iter().filter(|_| samples_kernel).for_each(tell);
        let kernel = ReadAhead::start(kernel, samples_kernel)?;

        let fork = || workload.command.as_ref().map(|c| c.fork(signals));
        let pending = match flags.batch {
            true => fork().transpose()?,
            false => without_terminal(fork)?.transpose()?,
        };
        let scope = workload.scope(pending.as_ref(), true);
        let starts_at_exec = pending.is_some() && !scope.is_per_cpu();
        let hz = match scope.is_per_cpu() {
            true => HZ_OF_A_CPU,
            false => HZ_OF_A_TASK,
        };
        (plan.unwind, plan.default_hz) = (unwind, Some(hz).filter(|_| !flags.is_wall_clock()));
        plan.subject = workload.to_string();
        let left_out = EarlierDescendants::of(workload);
        plan.not_profiled = left_out.description();
        let opened = OpenRecorder::new(plan, scope).map_err(|e| workload.cannot_open(e))?;
        (opened.notices.iter()).for_each(|notice| tell(format_args!("optop: {notice}")));
        if !starts_at_exec {
            opened.start_sampling()?;
        }
        let recent = RecentSamples::new(flags.window);
        let recording = opened.begin_with(recent.clone(), || kernel.stop())?;
        let mut waiter = Waiter::new(workload, signals);
        if let Some((command, pending)) = workload.command.as_ref().zip(pending) {
            waiter.child = Some(command.release(pending)?);
        }
        let own = OwnRecording {
            recording,
            recent,
            waiter,
            left_out,
        };
        Ok(Self {
            subject: workload.to_string(),
            length: flags.window,
            signals,
            source: Source::Own(Box::new(own)),
            ending: Ending::TimeIsUp,
        })
    }

    pub fn follow(session_dir: &Path, length: Duration, signals: &'a Signals) -> Result<Self> {
        let shown = session_dir.display();
        if !SessionStore::directory(session_dir).is_recording()? {
            bail!(
                "nothing is recording into {shown}. Start operf there first, give optop a target \
                 of its own, or read a finished profile with opreport."
            );
        }
        Ok(Self {
            subject: format!("the recording in {shown}"),
            length,
            signals,
            source: Source::Followed(session_dir.to_owned()),
            ending: Ending::TimeIsUp,
        })
    }

    /// Waits until `deadline`, or until there is a reason to stop.
    pub fn wait(&mut self, deadline: Instant) -> Result<Ending> {
        let ending = match &mut self.source {
            Source::Own(own) => own.waiter.wait(Some(deadline), None)?,
            Source::Followed(session_dir) => loop {
                let left = deadline.saturating_duration_since(Instant::now());
                host::wait_for_any([self.signals.as_fd()], Some(left))?;
                if let Some(stop) = self.signals.take() {
                    break Ending::Interrupted(stop);
                } else if left.is_zero() {
                    let goes_on = SessionStore::directory(session_dir).is_recording()?;
                    break if goes_on {
                        Ending::TimeIsUp
                    } else {
                        Ending::WorkloadEnded
                    };
                }
            },
        };
        if self.ending != Ending::WorkloadEnded {
            self.ending = ending;
        }
        Ok(ending)
    }

    pub fn window(&self) -> Result<Window> {
        let profile = match &self.source {
            Source::Own(own) => {
                own.recording.flush()?;
                own.recent.profile()
            }
            Source::Followed(session_dir) => self.read(session_dir)?,
        };
        Ok(Window::of(profile, self.length)?)
    }

    /// The sessions that have the last seconds. After a rotation, `current` alone does not.
    fn read(&self, session_dir: &Path) -> Result<Profile> {
        let store = SessionStore::directory(session_dir).without_waiting();
        let length = self.length.as_nanos() as u64;
        let recent = store.open_during(|recorded| recorded.end.saturating_sub(length)..u64::MAX)?;
        let sessions = match recent {
            Some(recent) => recent,
            None => vec![store.open("current".as_ref())?],
        };
        let profiles = sessions.into_iter().map(|session| session.profile);
        let sum = profiles.reduce(|mut sum, more| {
            sum.merge(&more);
            sum
        });
        Ok(sum.unwrap_or_default())
    }

    /// Stops sampling, ends the command, and says what the samples have missed.
    pub fn finish(self) -> Result<()> {
        let Source::Own(own) = self.source else {
            return Ok(());
        };
        let usage = own.waiter.user_time().map(|user| recorder::Usage {
            user,
            visible: None,
        });
        let finished = own.recording.finish(usage);
        own.waiter.conclude(self.ending)?;
        let finished = finished?;
        let warnings = finished.warnings.into_iter().chain(own.left_out.warning());
        warnings.for_each(tell);
        shortcomings(&finished.this_run, None)
            .into_iter()
            .for_each(tell);
        Ok(())
    }
}

/// Does `work` with `/dev/null` in place of each standard stream that is a terminal. A command that
/// is forked meanwhile can neither write over the screen nor take its keys.
fn without_terminal<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    type Replace = fn(BorrowedFd) -> rustix::io::Result<()>;
    #[allow(
        clippy::disallowed_methods,
        reason = "the path is fixed, and only root can change it"
    )]
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let streams: [(&dyn AsFd, Replace); 3] = [
        (&io::stdin(), |fd| dup2_stdin(fd)),
        (&io::stdout(), |fd| dup2_stdout(fd)),
        (&io::stderr(), |fd| dup2_stderr(fd)),
    ];
    let mut saved = Vec::new();
    for (stream, replace) in streams.iter().filter(|(s, _)| s.as_fd().is_terminal()) {
        saved.push((stream.as_fd().try_clone_to_owned()?, replace));
        replace(null.as_fd())?;
    }
    let outcome = work();
    for (terminal, replace) in saved {
        replace(terminal.as_fd())?;
    }
    Ok(outcome)
}
