//! Feeds drained records to the aggregator, and hands its counts on at each checkpoint.

mod books;
mod holding;
mod turn_taking;

use std::collections::{HashMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use decode::{Change, Decoder, Origin, Role, ThreadId, raw_records};
use perf::Stacks;
use profile::{Coverage, EventId, Notice, Unit};

use crate::coverage::Totals;
use crate::drain::{self, Drains, Pass};
use crate::error::spawn;
use crate::escapes::Escapes;
use crate::images::EarlyFile;
use crate::intake::{Intake, Progress};
use crate::interpreters::SharedInterpreters;
use crate::mailbox::{Inbox, Outbox};
use crate::messages::{Checkpoint, Message, NextStep, Request};
use crate::recovery::{self, Recovery};
use crate::rotation::SessionTimer;
use crate::setup::{SampledEvent, Setup};
use crate::sharing::Sharing;
use crate::tracing::{self, Tracing};
use crate::trial::{DENSE_SAMPLES, Trial};
use crate::turns::{Turns, TurnsThread};
use crate::user_time::UserTime;
use crate::wall_clock::WallClock;
use crate::{NewCpus, Plan, Result, RingReader, RingSource, Scope, budget, decoders};

/// With the time that a checkpoint takes, this keeps checkpoints less than a second apart.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(800);

pub(crate) struct Counting {
    setup: Setup,
    source: Arc<dyn RingSource>,
    cpus: usize,
    decoder: Decoder,
    intake: Intake,
    /// The sampled events that go in the profile.
    kept: Vec<EventId>,
    /// The losses that have been handed on.
    lost_before: u64,
    /// Whether a ring has been full.
    may_have_lost: bool,
    /// The run's start on the clock of the records, where that cannot be read.
    estimated_origin: u64,
    wall_clock: Option<WallClock>,
    tracing: Option<Tracing>,
    turns: Option<TurnsThread>,
    began: Instant,
    sharing: Sharing,
    recovery: Recovery,
    requests: VecDeque<Request>,
    checkpoints: SyncSender<Checkpoint>,
    session_timer: Option<SessionTimer>,
    /// Each event's totals at the end of the last session.
    earlier_totals: HashMap<EventId, Totals>,
    /// `None` unless it is needed, and the run's end does not tell it.
    user_time: Option<UserTime>,
    /// The sources of whole CPUs that were opened last, and the time before.
    whole_cpu_sources: [Vec<u64>; 2],
    /// When the last checkpoint was handed on, and the number of samples by then.
    last_checkpoint: (Instant, u64),
    forks_at_checkpoint: u64,
}

impl Counting {
    pub fn new(
        plan: &Plan,
        setup: &Setup,
        source: Arc<dyn RingSource>,
        wall_clock: Option<WallClock>,
        tracing: Option<Tracing>,
        interpreters: Option<SharedInterpreters>,
        checkpoints: SyncSender<Checkpoint>,
    ) -> Self {
        Self {
            setup: setup.clone(),
            cpus: 0,
            decoder: decoders::of_recording(setup),
            intake: Intake::new(plan, setup, &*source, interpreters),
            source,
            kept: setup.first_events(),
            lost_before: 0,
            may_have_lost: false,
            estimated_origin: 0,
            wall_clock,
            tracing,
            turns: None,
            began: Instant::now(),
            sharing: Sharing::new(setup),
            recovery: Recovery::default(),
            requests: VecDeque::new(),
            checkpoints,
            session_timer: (plan.rotation.as_ref()).map(|r| SessionTimer::new(r, setup.origin)),
            earlier_totals: HashMap::new(),
            user_time: None,
            whole_cpu_sources: Default::default(),
            last_checkpoint: (Instant::now(), 0),
            forks_at_checkpoint: 0,
        }
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.intake.progress.clone()
    }

    /// Starts the threads that drain `rings` into `messages`, and the one that counts from `inbox`.
    pub fn start(
        mut self,
        rings: Vec<Box<dyn RingReader>>,
        messages: &Outbox<Message>,
        inbox: Inbox<Message>,
    ) -> Result<()> {
        let messages = messages.clone();
        self.cpus = rings.len();
        self.learn_sources();
        let drains = Drains::start(rings, move |pass| messages.send(Message::Pass(pass)))?;
        if let Some(periods) = self.setup.periods.clone() {
            let is_inherited = !self.setup.scope.is_per_cpu();
            let turns = Turns::new(periods, is_inherited, fastrand::Rng::new());
            self.turns = Some(TurnsThread::start(turns, &self.source, self.began)?);
            drains.watch_for_tasks(is_inherited);
        }
        if self.wall_clock.is_some()
            || self.tracing.is_some()
            || matches!(self.setup.stacks, Stacks::Copy { .. })
        {
            drains.hurry();
        }
        self.spread_unwinding(self.setup.nominal_hz().unwrap_or(0.0) * self.setup.busy_cpus as f64);
        // Tracking is on by now, so what these miss is in the rings.
        let running = match self.setup.scope {
            Scope::Child { pid, .. } => {
                (self.intake.aggregator).change(
                    0,
                    ThreadId::main(pid),
                    Change::Exec { name: None },
                );
                Vec::new()
            }
            _ => self.source.running(&[]),
        };
        let is_user_timer = |event: &SampledEvent| {
            event.choice.event.unit == Unit::CpuTime && event.choice.event.excludes_kernel
        };
        let is_whole_command =
            matches!(self.setup.scope, Scope::Child { .. }) && self.session_timer.is_none();
        if self.setup.events.iter().any(is_user_timer)
            && !self.setup.scope.is_per_cpu()
            && !is_whole_command
        {
            let attached = Vec::from_iter(running.iter().map(|process| process.pid));
            self.user_time = Some(UserTime::start(&attached));
        }
        spawn("counting", move || {
            for process in running {
                self.intake.running(&process, 0);
            }
            self.intake.update_interpreters();
            let mut drains = drains;
            while self.run_to_checkpoint(&mut drains, &inbox).is_continue() {}
        })?;
        Ok(())
    }

    /// Breaks after the last checkpoint, or when another stage has ended.
    fn run_to_checkpoint(
        &mut self,
        drains: &mut Drains,
        inbox: &Inbox<Message>,
    ) -> ControlFlow<()> {
        self.count_until_due(drains, inbox)?;
        let request = self.requests.pop_front();
        let began = Origin {
            started: self.source.date(),
            time: self.source.now(),
        };
        self.catch_up(drains, inbox)?;
        self.hold_at_start_of_batch(drains);
        self.note_exits(drains);
        let next_step = match request {
            None => NextStep::GoOn,
            Some(Request::Act(action, reply)) => NextStep::Act(action, reply),
            Some(Request::Finish { usage }) => {
                // Nothing is written any more, and the clocks have to reach the end.
                self.intake.aggregator.settle(u64::MAX);
                self.sharing.measure(&*self.source);
                self.look_at_escapes(u64::MAX);
                let coverage = self.close_books(usage);
                let last = self.checkpoint(began.started, coverage, NextStep::Finish);
                let _ = self.checkpoints.send(last);
                return ControlFlow::Break(());
            }
        };
        let timer = self.session_timer.as_mut();
        let checkpoint = match timer.and_then(|timer| timer.end_of(self.setup.origin, began)) {
            Some(ended) => self.end_session(ended, began, next_step),
            None => self.checkpoint(began.started, Vec::new(), next_step),
        };
        match self.checkpoints.send(checkpoint) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }

    /// Takes messages until a checkpoint is due or asked for.
    fn count_until_due(&mut self, drains: &mut Drains, inbox: &Inbox<Message>) -> ControlFlow<()> {
        let in_session = (self.session_timer.as_ref()).map(|t| t.time_left(self.source.now()));
        let due = Instant::now() + CHECKPOINT_INTERVAL.min(in_session.unwrap_or(Duration::MAX));
        while self.requests.is_empty() && Instant::now() < due {
            let intervals = [
                self.wall_clock.as_ref().map(WallClock::interval),
                self.tracing.as_ref().and_then(Tracing::interval),
            ];
            let interval = intervals.into_iter().flatten().min();
            // While samples are held, no pass leads to a survey. A continuous recording saves
            // these wake-ups, and makes do with its checkpoints.
            let needs_survey = in_session.is_none() && self.source.may_change_unseen();
            let survey = needs_survey.then_some(drain::INTERVAL * 5 / 4);
            let left = due.saturating_duration_since(Instant::now());
            let wait = [interval, survey]
                .into_iter()
                .flatten()
                .fold(left, Ord::min);
            match inbox.receive(wait) {
                Ok(message) => self.receive(message, drains),
                Err(RecvTimeoutError::Timeout) if wait == left => break,
                Err(RecvTimeoutError::Timeout) if interval.is_some() => drains.request(),
                Err(RecvTimeoutError::Timeout) => self.survey(drains),
                Err(RecvTimeoutError::Disconnected) => return ControlFlow::Break(()),
            }
        }
        ControlFlow::Continue(())
    }

    /// Takes one pass to read all records up to now, and at most one more to be sure of their order.
    fn catch_up(&mut self, drains: &mut Drains, inbox: &Inbox<Message>) -> ControlFlow<()> {
        for _ in 0..2 {
            drains.request();
            while !drains.have_answered() {
                let Ok(message) = inbox.receive(Duration::MAX) else {
                    return ControlFlow::Break(());
                };
                self.receive(message, drains);
            }
            if drains.horizon() >= self.intake.aggregator.latest() {
                break;
            }
        }
        ControlFlow::Continue(())
    }

    /// The last checkpoint of a session. All later samples are in the one that begins at `next`.
    fn end_session(&mut self, ended: u64, next: Origin, next_step: NextStep) -> Checkpoint {
        let coverage = self.close_books(None);
        let mut checkpoint = self.checkpoint(ended, coverage, next_step);
        checkpoint.next_session = Some(next.started);
        self.estimated_origin += next.time.saturating_sub(self.setup.origin.time);
        self.setup.origin = next;
        self.intake.aggregator.move_origin(next);
        self.estimate_origin(0);
        self.intake.images.start_session();
        checkpoint
    }

    /// Gets enough threads to unwind `hz` samples a second.
    fn spread_unwinding(&mut self, hz: f64) {
        if matches!(self.setup.stacks, Stacks::Copy { .. }) {
            (self.intake.aggregator).unwind_on(budget::unwinding_threads(hz));
        }
    }

    fn receive(&mut self, message: Message, drains: &mut Drains) {
        match message {
            Message::Pass(pass) => self.take(pass, drains),
            Message::Early(early) => {
                self.intake.images.adopt(&early);
                if early.iter().any(EarlyFile::is_pythons) {
                    drains.request();
                }
            }
            Message::Observations(observations) => {
                for found in observations {
                    (self.intake.aggregator).change(found.time, found.thread, found.change);
                }
            }
            Message::CgroupMade => self.follow_cgroup(),
            Message::Request(request) => self.requests.push_back(request),
        }
    }

    fn take(&mut self, pass: Pass, drains: &mut Drains) {
        self.may_have_lost |= pass.may_have_lost;
        let has_whole_cpus =
            (self.turns.as_ref()).is_some_and(|thread| thread.turns().has_whole_cpus());
        self.intake
            .set_tasks_have_own_events(self.source.is_sampling() && !has_whole_cpus);
        // The changes go first, so that most samples can be counted where they lie.
        let [first_round, _] = pass.rounds().map(|round| self.take_all_but_samples(round));
        for (bytes, until) in pass.gaps_in_calls() {
            let last = raw_records(bytes).last();
            let since = last.map_or(0, |last| self.decoder.time_of(last));
            (self.intake.aggregator).change(since, ThreadId::main(0), Change::CallsLost { until });
        }
        self.estimate_origin(first_round);
        self.intake.update_interpreters();
        let horizon = drains.horizon_with(&pass, first_round);
        self.intake.aggregator.has_all_changes(horizon);
        for (cpu, bytes) in pass.rounds().into_iter().flatten() {
            self.intake
                .aggregator
                .samples_in(bytes, cpu, &mut self.decoder);
        }
        let aggregator = &mut self.intake.aggregator;
        if let Some(wall_clock) = &self.wall_clock {
            wall_clock.before_settling(aggregator);
        }
        if let Some(tracing) = &self.tracing {
            tracing.before_settling(aggregator);
        }
        aggregator.settle(horizon);
        if let Some(tracing) = &mut self.tracing {
            tracing.after_settling(aggregator);
        }
        if let Some(wall_clock) = &mut self.wall_clock {
            wall_clock.after_settling(aggregator, &*self.source);
        }
        drains.done_with(pass, aggregator.latest());
        self.judge_trial();
        let samples = self.kept.iter().map(|&event| self.taken(event)).sum();
        self.intake
            .progress
            .samples
            .store(samples, Ordering::Relaxed);
        self.judge_tasks(drains);
        self.look_at_escapes(horizon);
        if let Some(user_time) = self.user_time.as_mut().filter(|_| self.intake.forks > 0) {
            user_time.follow(|| self.intake.aggregator.processes());
        }
        self.survey(drains);
        self.hold_after_pass(drains);
    }

    /// Keeps up with what no record tells of.
    fn survey(&mut self, drains: &mut Drains) {
        self.follow_cgroup();
        self.follow_cpus(drains);
        self.recovery.run_if_needed(&*self.source, &mut self.intake);
    }

    /// The number of samples of `event` so far.
    fn taken(&self, event: EventId) -> u64 {
        self.intake.aggregator.taken(self.setup.sampled(event).role)
    }

    fn look_at_escapes(&mut self, horizon: u64) {
        if let Some(escapes) = &mut self.intake.escapes {
            let events = if self.source.is_sampling() {
                &self.setup.events[..]
            } else {
                &[]
            };
            escapes.look(horizon, events, &mut self.intake.aggregator);
        }
    }

    fn judge_trial(&mut self) {
        let is_over = |trial: &mut Trial| {
            self.intake.aggregator.taken(Role::Count(trial.dense)) >= DENSE_SAMPLES
        };
        if let Some(trial) = self.setup.trial.take_if(is_over) {
            self.kept = vec![trial.sparse];
            // If this fails, the dense samples are still left out.
            let _ = self.source.retire(Role::Count(trial.dense));
        }
    }

    /// Must be called whenever events have been opened, before their records are decoded.
    fn learn_sources(&mut self) {
        for source in self.source.sources() {
            self.decoder
                .add_source(source.id, source.role, source.period);
        }
        if self.source.may_overlap() {
            self.intake.aggregator.expect_overlap();
        }
    }

    fn follow_cgroup(&mut self) {
        if self.source.follow_cgroup() {
            self.learn_sources();
        }
    }

    fn follow_cpus(&mut self, drains: &mut Drains) {
        let aggregator = &self.intake.aggregator;
        let Some(NewCpus { rings, since }) = self.source.follow_cpus(&|| aggregator.processes())
        else {
            return;
        };
        self.learn_sources();
        self.cpus += rings.len();
        // Rings that get no thread fill up, and the events' counts of losses then tell of that.
        self.may_have_lost |= drains.add(rings).is_err();
        // The CPUs have run processes unseen. The passes that are waiting may hold older
        // records of those, which must not undo what is read here.
        let time = match self.setup.features.monotonic_clock {
            true => since,
            false => self.estimated_origin + since.saturating_sub(self.setup.origin.time),
        };
        let unseen = Change::CallsLost { until: time };
        (self.intake.aggregator).change(0, ThreadId::main(0), unseen);
        recovery::read_again(&*self.source, &mut self.intake, time);
    }

    /// Before Linux 4.1, records have a clock that cannot be read. The `newest` sample is no later
    /// than now, and mostly just before.
    fn estimate_origin(&mut self, newest: u64) {
        if !self.setup.features.monotonic_clock {
            let elapsed = self.source.now().saturating_sub(self.setup.origin.time);
            self.estimated_origin = self.estimated_origin.max(newest.saturating_sub(elapsed));
            self.intake.aggregator.move_origin(Origin {
                time: self.estimated_origin,
                ..self.setup.origin
            });
        }
    }

    /// Returns the time of the newest sample.
    fn take_all_but_samples<'a>(&mut self, rings: impl Iterator<Item = (u32, &'a [u8])>) -> u64 {
        let mut newest = 0;
        for (cpu, bytes) in rings {
            for raw in raw_records(bytes) {
                match raw.is_sample() {
                    true => newest = newest.max(self.decoder.time_of(raw)),
                    false => self.intake.take(self.decoder.decode(raw, cpu)),
                }
            }
        }
        newest
    }

    /// What the user should know at the end.
    fn last_notices(&mut self) -> Vec<Notice> {
        let mut notices = Vec::from_iter(self.intake.escapes.as_ref().and_then(Escapes::notice));
        let aggregator = &self.intake.aggregator;
        let trace = self
            .setup
            .trace
            .as_ref()
            .filter(|trace| trace.counts_calls());
        if let Some((trace, totals)) = trace.zip(aggregator.probe_totals()) {
            // The kernel tells of a loss only with the next record that fits, which may never come.
            let reading = self.source.read(Role::Calls).unwrap_or_default();
            self.intake.lost_calls = self.intake.lost_calls.max(reading.lost);
            notices.extend(tracing::notices::of_losses(self.intake.lost_calls));
            let SampledEvent { id, choice, .. } = &self.setup.events[0];
            let sampled = aggregator.sampled(*id);
            let samples = (sampled.by_tasks + sampled.on_whole_cpus) / choice.event.count.max(1);
            let cpu_time = (choice.nominal_hz()).map_or(self.began.elapsed(), |hz| {
                Duration::from_secs_f64(samples as f64 / hz)
            });
            notices.extend(tracing::notices::of_functions(
                &trace.probes.sites,
                totals,
                cpu_time,
            ));
        }
        notices
    }

    fn checkpoint(
        &mut self,
        began: u64,
        coverage: Vec<(EventId, Coverage)>,
        next_step: NextStep,
    ) -> Checkpoint {
        let now = (Instant::now(), self.intake.progress.samples());
        let (then, before) = std::mem::replace(&mut self.last_checkpoint, now);
        let seconds = then.elapsed().max(CHECKPOINT_INTERVAL).as_secs_f64();
        self.spread_unwinding(now.1.saturating_sub(before) as f64 / seconds);
        self.intake.images.release_unmapped();
        let notices = match next_step {
            NextStep::Finish => self.last_notices(),
            _ => Vec::new(),
        };
        // Lost closes cost some waits the names of their files, and nothing else.
        let lost_calls = if self.setup.call_events.is_empty() {
            0
        } else {
            self.intake.lost_calls
        };
        let lost = self.intake.progress.lost() + lost_calls;
        Checkpoint {
            batch: self.intake.aggregator.take_batch(),
            kept: Vec::from_iter(self.kept.iter().copied().chain(self.setup.call_event_ids())),
            on_trial: self.setup.trial.is_some(),
            lost: lost - std::mem::replace(&mut self.lost_before, lost),
            notices,
            shares: self.sharing.shares(&*self.source),
            ready_counts_as_blocked: (self.wall_clock.as_ref())
                .is_some_and(|clock| clock.has_undivided_waits(&self.intake.aggregator)),
            updates: std::mem::take(&mut self.intake.updates),
            began,
            coverage,
            next_session: None,
            next_step,
        }
    }
}
