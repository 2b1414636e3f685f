//! A recording from start to finish, as its owner steers it.

use std::cell::Cell;
use std::ffi::OsString;
use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;

use profile::{Notice, Run};
use sampledb::Claim;
use symbols::RunningKernel;

use crate::budget::explain_shortage;
use crate::cgroup_restart::RestartWatch;
pub use crate::checkpoints::Finished;
use crate::checkpoints::{Checkpointer, describe_run, opening};
use crate::counting::Counting;
use crate::coverage::Usage;
use crate::error::spawn;
use crate::images::MappingWatch;
use crate::interpreters::{Interpreters, SharedInterpreters};
use crate::kernel_source::KernelSource;
use crate::mailbox::{Outbox, mailbox};
use crate::messages::{Action, Checkpoint, Message, Request, WAITING_BYTES};
use crate::mutex::lock;
use crate::rotation::RotatingWriter;
use crate::setup::Setup;
use crate::tracing::{OpeningWatch, Tracing};
use crate::wall_clock::{Span, WallClock, divides_waits};
use crate::{CheckpointSink, Error, Plan, Progress, Result, RingSource, Scope, Trace};

/// When so many checkpoints wait to be written, counting waits too, and the kernel drops samples.
const WAITING_CHECKPOINTS: usize = 128;

/// Events that are open and being drained, with nothing written yet. Dropping this value leaves
/// the session as it was.
pub struct OpenRecorder {
    /// What the user should know about how the plan is carried out.
    pub notices: Vec<Notice>,
    plan: Plan,
    setup: Setup,
    control: Control,
    checkpoints: Receiver<Checkpoint>,
}

struct Control {
    source: Arc<dyn RingSource>,
    messages: Outbox<Message>,
    progress: Arc<Progress>,
    span: Arc<Span>,
    interpreters: Option<SharedInterpreters>,
    _watch: Option<MappingWatch>,
    _restarts: Option<RestartWatch>,
    _openings: Option<OpeningWatch>,
}

impl Control {
    fn start_sampling(&self) -> Result<()> {
        self.source.resume()?;
        self.span.begin(self.source.now());
        self.read_interpreters(true);
        Ok(())
    }

    fn read_interpreters(&self, on: bool) {
        if let Some(interpreters) = &self.interpreters {
            lock(interpreters).set_sampling(on);
        }
    }
}

impl OpenRecorder {
    /// Opens the events. They sample from a child's exec, or else from [`Recording::resume`].
    pub fn new(plan: Plan, scope: Scope) -> Result<Self> {
        host::raise_descriptor_limit();
        let cpus = host::online_cpus()?;
        let mut setup = Setup::new(&plan, scope, cpus.len());
        if setup.follows_switches() {
            setup.trace = Trace::with_closes(setup.trace);
        }
        let events = setup.first_events().len() + usize::from(setup.follows_switches());
        let mut source = KernelSource::open(&setup, plan.unwind, &cpus)
            .map_err(|error| explain_shortage(error, &setup.scope, events, cpus.len()))?;
        let sees_calls = source.sources().iter().any(|one| one.role.traces());
        setup
            .trace
            .take_if(|trace| !trace.counts_calls() && !sees_calls);
        let notices = std::mem::take(&mut source.notices);
        let watch = |source: &KernelSource, messages: Outbox<_>| {
            let deliver = move |early| messages.send(Message::Early(early));
            MappingWatch::start(&source.sampler(), source.features(), deliver)
        };
        let mut opened = Self::start(plan, setup, source, watch)?;
        opened.notices.extend(notices);
        Ok(opened)
    }

    /// Like [`new`](Self::new), for events that `source` has open at their exact counts.
    pub fn with_source(
        plan: Plan,
        scope: Scope,
        source: impl RingSource + 'static,
    ) -> Result<Self> {
        let setup = Setup::new(&plan, scope, source.cpus()).at_exact_counts();
        Self::start(plan, setup, source, |_, _| None)
    }

    fn start<S: RingSource + 'static>(
        plan: Plan,
        mut setup: Setup,
        mut source: S,
        watch: impl FnOnce(&S, Outbox<Message>) -> Option<MappingWatch>,
    ) -> Result<Self> {
        (setup.stacks, setup.features) = (source.stacks(), source.features());
        (setup.origin.started, setup.origin.time) = (source.date(), source.now());
        setup.ready_counts_as_blocked = setup.follows_switches() && !divides_waits(&source);
        let rings = source.take_rings();
        let (messages, inbox) = mailbox(WAITING_BYTES);
        let watch = watch(&source, messages.clone());
        let source = Arc::new(source);
        let (outbox, checkpoints) = mpsc::sync_channel(WAITING_CHECKPOINTS);
        let span = Arc::new(Span::default());
        if matches!(setup.scope, Scope::Child { from_exec, .. } if from_exec) {
            span.begin(0);
        }
        let interpreters = source.is_live().then(|| Interpreters::new(&setup));
        let interpreters = interpreters.map(|interpreters| Arc::new(interpreters.into()));
        let deliver = || {
            let messages = messages.clone();
            move |observations| messages.send(Message::Observations(observations))
        };
        let clocks = setup.follows_switches().then(|| {
            WallClock::start(
                source.clone(),
                span.clone(),
                interpreters.clone(),
                deliver(),
            )
        });
        let tracing = (setup.trace.as_ref())
            .map(|trace| Tracing::start(trace, source.clone(), span.clone(), deliver()));
        let system_calls = setup.trace.as_ref().and_then(|t| t.system_calls.as_ref());
        let openings = (system_calls.filter(|_| source.is_live()))
            .and_then(|calls| OpeningWatch::start(calls, &setup.scope, setup.features, deliver()));
        let counting = Counting::new(
            &plan,
            &setup,
            source.clone(),
            clocks.transpose()?,
            tracing.transpose()?,
            interpreters.clone(),
            outbox,
        );
        let restarts = setup.scope.cgroup().and_then(|cgroup| {
            let messages = messages.clone();
            RestartWatch::start(cgroup, move || messages.send(Message::CgroupMade))
        });
        let progress = counting.progress();
        counting.start(rings, &messages, inbox)?;
        Ok(Self {
            notices: setup.notices.clone(),
            plan,
            setup,
            control: Control {
                source,
                messages,
                progress,
                span,
                interpreters,
                _watch: watch,
                _restarts: restarts,
                _openings: openings,
            },
            checkpoints,
        })
    }

    /// The events that the profile starts with. The default one's count may not be the plan's.
    pub fn events(&self) -> Vec<profile::Event> {
        let first = self.setup.first_events().into_iter();
        first.map(|event| self.setup.event(event).clone()).collect()
    }

    /// Starts sampling before anything is written, for a command that may yet fail to start.
    pub fn start_sampling(&self) -> Result<()> {
        self.control.start_sampling()
    }

    /// Starts writing to the session. Only the first checkpoint waits for the `kernel`.
    pub fn begin(
        self,
        claim: Claim,
        kernel: impl FnOnce() -> RunningKernel + Send + 'static,
    ) -> Result<Recording> {
        let run = describe_run(&self.plan, &self.setup);
        let first = opening(&self.setup, &run);
        if let Some(rotation) = &self.plan.rotation {
            let writer = RotatingWriter::begin(claim, rotation, self.plan.classic, &first)?;
            return self.write_to(writer, run, kernel);
        }
        let writer = claim.begin(
            sampledb::SessionOptions {
                append: self.plan.append,
                with_tree: self.plan.classic,
            },
            &first,
        )?;
        self.write_to(writer, run, kernel)
    }

    /// Like [`begin`](Self::begin), for checkpoints that go to `sink`.
    pub fn begin_with(
        self,
        sink: impl CheckpointSink,
        kernel: impl FnOnce() -> RunningKernel + Send + 'static,
    ) -> Result<Recording> {
        let run = describe_run(&self.plan, &self.setup);
        self.write_to(sink, run, kernel)
    }

    fn write_to(
        self,
        sink: impl CheckpointSink,
        run: Run,
        kernel: impl FnOnce() -> RunningKernel + Send + 'static,
    ) -> Result<Recording> {
        let (ended, running) = std::io::pipe().map_err(Error::Threads)?;
        let is_live = self.control.source.is_live();
        let checkpoints = spawn("checkpoints", move || {
            let _closed_at_the_end = running;
            Checkpointer::new(self.plan, self.setup, run, sink, is_live, kernel)
                .run(&self.checkpoints)
        })?;
        Ok(Recording {
            control: self.control,
            checkpoints,
            ended,
            is_paused: Cell::new(false),
        })
    }
}

/// A recording that is being written. Each method returns when its work is done, and those that
/// write files return warnings for the user. If one fails, [`finish`](Self::finish) tells why.
pub struct Recording {
    control: Control,
    checkpoints: JoinHandle<Result<Finished>>,
    ended: PipeReader,
    is_paused: Cell<bool>,
}

impl Recording {
    pub fn resume(&self) -> Result<()> {
        if self.is_paused.replace(false) {
            self.after_checkpoint(Action::Resume)?;
        }
        self.control.start_sampling()
    }

    pub fn progress(&self) -> &Progress {
        &self.control.progress
    }

    /// Whether the recorder has stopped by itself, as on a full disk.
    pub fn has_failed(&self) -> bool {
        host::is_readable(self.ended.as_fd())
    }

    /// Stops sampling and completes the session.
    pub fn finish(self, usage: Option<Usage>) -> Result<Finished> {
        self.control.span.end(self.control.source.now());
        self.control.source.stop()?;
        self.control.read_interpreters(false);
        self.request(Request::Finish { usage });
        let mut finished = self.checkpoints.join().map_err(|_| Error::Crashed)??;
        finished.warnings.extend(self.control.source.warnings());
        let interpreters = self.control.interpreters.iter();
        (finished.warnings).extend(interpreters.flat_map(|all| lock(all).notices()));
        Ok(finished)
    }

    /// Says how the run's command failed. That is stored with the next checkpoint.
    pub fn note_failure(&self, how: &str) {
        let (action, unread) = (Action::NoteFailure(how.into()), mpsc::channel().0);
        self.request(Request::Act(action, unread));
    }

    /// Stops sampling until [`resume`](Self::resume), with all samples so far on disk.
    pub fn pause(&self) -> Result<Vec<Notice>> {
        self.control.source.pause()?;
        self.control.read_interpreters(false);
        self.is_paused.set(true);
        self.after_checkpoint(Action::Pause)
    }

    /// Hands all samples so far to the sink.
    pub fn flush(&self) -> Result<Vec<Notice>> {
        self.after_checkpoint(Action::Flush)
    }

    /// Brings the profile file and the sample tree up to date.
    pub fn dump(&self) -> Result<Vec<Notice>> {
        self.after_checkpoint(Action::Publish)
    }

    /// Drops the samples so far.
    pub fn reset(&self) -> Result<Vec<Notice>> {
        self.after_checkpoint(Action::Reset)
    }

    /// Moves the samples so far to the session `name`.
    pub fn save(&self, name: OsString) -> Result<Vec<Notice>> {
        self.after_checkpoint(Action::Save(name))
    }

    fn after_checkpoint(&self, action: Action) -> Result<Vec<Notice>> {
        let (reply, outcome) = mpsc::channel();
        self.request(Request::Act(action, reply));
        outcome.recv().map_err(|_| Error::Stopped)?
    }

    /// If the recorder has stopped, waiting for the answer shows that.
    fn request(&self, request: Request) {
        self.control.messages.send(Message::Request(request));
    }
}

impl AsFd for Recording {
    /// Readable once the recording [has failed](Self::has_failed).
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ended.as_fd()
    }
}
