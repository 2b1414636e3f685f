//! Feeds drained records to the recorder, and hands its counts on at each checkpoint.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use decode::{Change, Decoder, Origin, raw_records};
use perf::Stacks;
use profile::Coverage;

use crate::coverage::Totals;
use crate::drain::{Drains, Pass};
use crate::error::spawn;
use crate::intake::{Intake, Progress, sources_of};
use crate::messages::{Checkpoint, Message, NextStep, Request};
use crate::recovery::{self, Recovery};
use crate::rotation::SessionTimer;
use crate::setup::Setup;
use crate::sharing::Sharing;
use crate::trial::{DENSE, SPARSE};
use crate::wall_clock::WallClock;
use crate::{NewCpus, Plan, Result, RingReader, RingSource, Scope, budget};

/// With the wait for the next pass, this keeps checkpoints less than a second apart.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(750);

pub(crate) struct Counting {
    setup: Setup,
    source: Arc<dyn RingSource>,
    cpus: usize,
    decoder: Decoder,
    intake: Intake,
    /// The events that go in the profile.
    kept: Vec<usize>,
    /// The losses that have been handed on.
    lost_before: u64,
    /// Whether a ring has been full.
    may_have_lost: bool,
    /// The run's start on the clock of the records, where that cannot be read.
    estimated_origin: u64,
    pub wall_clock: Option<WallClock>,
    sharing: Sharing,
    recovery: Recovery,
    requests: VecDeque<Request>,
    checkpoints: SyncSender<Checkpoint>,
    session_timer: Option<SessionTimer>,
    /// The coverage that earlier sessions have been given.
    covered: HashMap<usize, Coverage>,
    /// When the last checkpoint was handed on, and the number of samples by then.
    last_checkpoint: (Instant, u64),
}

impl Counting {
    pub fn new(
        plan: &Plan,
        setup: &Setup,
        source: Arc<dyn RingSource>,
        cpus: usize,
        checkpoints: SyncSender<Checkpoint>,
    ) -> Self {
        Self {
            setup: setup.clone(),
            cpus,
            decoder: Decoder::new(setup.features.layout(setup.stacks))
                .with_cgroups(source.extras().cgroups)
                .with_build_ids(setup.features.has_build_ids()),
            intake: Intake::new(plan, setup, &*source),
            source,
            kept: setup.first_events(),
            lost_before: 0,
            may_have_lost: false,
            estimated_origin: 0,
            wall_clock: None,
            sharing: Sharing::new(setup),
            recovery: Recovery::default(),
            requests: VecDeque::new(),
            checkpoints,
            session_timer: (plan.rotation.as_ref()).map(|r| SessionTimer::new(r, setup.origin)),
            covered: HashMap::new(),
            last_checkpoint: (Instant::now(), 0),
        }
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.intake.progress.clone()
    }

    /// Starts the threads that drain `rings` into `messages`, and the one that counts from `inbox`.
    pub fn start(
        mut self,
        rings: Vec<Box<dyn RingReader>>,
        messages: &SyncSender<Message>,
        inbox: Receiver<Message>,
    ) -> Result<()> {
        let messages = messages.clone();
        let drains = Drains::start(rings, move |pass| {
            messages.send(Message::Pass(pass)).is_ok()
        })?;
        // With several threads, the changes of one would wait for the passes of the others.
        if self.session_timer.is_some() && drains.is_one_thread() {
            drains.hold_samples();
        }
        self.spread_unwinding(self.setup.nominal_hz().unwrap_or(0.0) * self.setup.busy_cpus as f64);
        // Tracking is on by now, so what these miss is in the rings.
        let running = match self.setup.scope {
            Scope::Child { pid, .. } => {
                self.intake.recorder.change(0, Change::Exec { pid });
                Vec::new()
            }
            _ => self.source.running(&[]),
        };
        spawn("counting", move || {
            for process in running {
                self.intake.running(&process, 0);
            }
            self.run(drains, &inbox)
        })?;
        Ok(())
    }

    /// Ends after the last checkpoint, or when the next stage has ended.
    fn run(mut self, mut drains: Drains, inbox: &Receiver<Message>) -> Option<()> {
        loop {
            let in_session = (self.session_timer.as_ref()).map(|t| t.time_left(self.source.now()));
            let due = Instant::now() + CHECKPOINT_INTERVAL.min(in_session.unwrap_or(Duration::MAX));
            while self.requests.is_empty() && Instant::now() < due {
                let interval = self.wall_clock.as_ref().map(WallClock::interval);
                let left = in_session.map(|_| due.saturating_duration_since(Instant::now()));
                match inbox.recv_timeout(interval.or(left).unwrap_or(Duration::MAX)) {
                    Err(RecvTimeoutError::Timeout) if interval.is_none() => break,
                    Err(RecvTimeoutError::Timeout) => drains.request(),
                    message => self.receive(message.ok()?, &mut drains),
                }
            }
            let request = self.requests.pop_front();
            let began = Origin {
                started: self.source.date(),
                time: self.source.now(),
            };
            // One pass to read all records up to now, and at most one to be sure of their order.
            for _ in 0..2 {
                drains.request();
                while !drains.have_answered() {
                    self.receive(inbox.recv().ok()?, &mut drains);
                }
                if drains.horizon() >= self.intake.recorder.latest() {
                    break;
                }
            }
            let next_step = match request {
                None => NextStep::GoOn,
                Some(Request::Act(action, reply)) => NextStep::Act(action, reply),
                Some(Request::Finish { user_time }) => {
                    // Nothing is written any more, and the clocks have to reach the end.
                    self.intake.recorder.settle(u64::MAX);
                    let coverage = self.close_books(user_time);
                    let last = self.checkpoint(began.started, coverage, NextStep::Finish);
                    return self.checkpoints.send(last).ok();
                }
            };
            let timer = self.session_timer.as_mut();
            let checkpoint = match timer.and_then(|timer| timer.end_of(self.setup.origin, began)) {
                Some(ended) => self.end_session(ended, began, next_step),
                None => self.checkpoint(began.started, Vec::new(), next_step),
            };
            self.checkpoints.send(checkpoint).ok()?;
        }
    }

    /// The last checkpoint of a session. All later samples are in the one that begins at `next`.
    fn end_session(&mut self, ended: u64, next: Origin, next_step: NextStep) -> Checkpoint {
        let coverage = self.close_books(None);
        let mut checkpoint = self.checkpoint(ended, coverage, next_step);
        checkpoint.next_session = Some(next.started);
        self.estimated_origin += next.time.saturating_sub(self.setup.origin.time);
        self.setup.origin = next;
        self.intake.recorder.set_origin(next);
        self.estimate_origin(0);
        self.intake.images.start_session();
        checkpoint
    }

    /// Gets enough threads to unwind `hz` samples a second.
    fn spread_unwinding(&mut self, hz: f64) {
        if matches!(self.setup.stacks, Stacks::Copy { .. }) {
            (self.intake.recorder).unwind_on(budget::unwinding_threads(hz));
        }
    }

    fn receive(&mut self, message: Message, drains: &mut Drains) {
        match message {
            Message::Pass(pass) => self.take(pass, drains),
            Message::Early(early) => self.intake.images.adopt(&early, &mut self.decoder),
            Message::Findings(findings) => {
                if let Some(wall_clock) = &mut self.wall_clock {
                    wall_clock.take(findings, &mut self.intake.recorder);
                }
            }
            Message::CgroupMade => self.follow_cgroup(),
            Message::Request(request) => self.requests.push_back(request),
        }
    }

    fn take(&mut self, pass: Pass, drains: &mut Drains) {
        self.may_have_lost |= pass.may_have_lost;
        // The changes go first, so that most samples can be counted where they lie.
        let [first_round, _] = pass.rounds().map(|round| self.take_all_but_samples(round));
        self.estimate_origin(first_round);
        let horizon = drains.horizon_with(&pass, first_round);
        self.intake.recorder.has_all_changes(horizon);
        for (cpu, bytes) in pass.rounds().into_iter().flatten() {
            self.intake
                .recorder
                .samples_in(bytes, cpu, &mut self.decoder);
        }
        let Intake {
            recorder,
            saw_child,
            progress,
            ..
        } = &mut self.intake;
        self.wall_clock
            .iter()
            .for_each(|w| w.before_settling(recorder));
        recorder.settle(horizon);
        if let Some(wall_clock) = &mut self.wall_clock {
            wall_clock.after_settling(recorder, &*self.source);
        }
        drains.done_with(pass, recorder.latest());
        if let Some(winner) = self
            .setup
            .trial
            .as_ref()
            .and_then(|t| t.verdict(recorder.taken(), *saw_child))
        {
            (self.kept, self.setup.trial) = (vec![winner], None);
            // If this fails, the other rate's samples are still left out.
            let _ = self
                .source
                .retire(if winner == DENSE { SPARSE } else { DENSE });
        }
        let samples = self.kept.iter().map(|&event| recorder.taken()[event]).sum();
        progress.samples.store(samples, Ordering::Relaxed);
        self.follow_cgroup();
        self.follow_cpus(drains);
        self.recovery.run_if_needed(&*self.source, &mut self.intake);
    }

    fn follow_cgroup(&mut self) {
        if self.source.follow_cgroup() {
            let sources = sources_of(&self.setup, &*self.source);
            (self.intake.recorder).add_sources(sources, self.source.may_overlap());
        }
    }

    fn follow_cpus(&mut self, drains: &mut Drains) {
        let recorder = &mut self.intake.recorder;
        let Some(NewCpus { rings, since }) = self.source.follow_cpus(&|| recorder.processes())
        else {
            return;
        };
        let sources = sources_of(&self.setup, &*self.source);
        recorder.add_sources(sources, self.source.may_overlap());
        self.cpus += rings.len();
        // Rings that get no thread fill up, and the events' counts of losses then tell of that.
        self.may_have_lost |= drains.add(rings).is_err();
        // The CPUs have run processes unseen. The passes that are waiting may hold older
        // records of those, which must not undo what is read here.
        let time = match self.setup.has_monotonic_times() {
            true => since,
            false => self.estimated_origin + since.saturating_sub(self.setup.origin.time),
        };
        recovery::read_again(&*self.source, &mut self.intake, time);
    }

    /// Before Linux 4.1, records have a clock that cannot be read. The `newest` sample is no later
    /// than now, and mostly just before.
    fn estimate_origin(&mut self, newest: u64) {
        if !self.setup.has_monotonic_times() {
            let elapsed = self.source.now().saturating_sub(self.setup.origin.time);
            self.estimated_origin = self.estimated_origin.max(newest.saturating_sub(elapsed));
            self.intake.recorder.set_origin(Origin {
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
                match raw.sample_time() {
                    Some(time) => newest = time.max(newest),
                    None if self.intake.recorder.is_from_switch_sampler(raw) => {}
                    None => {
                        self.intake.take(self.decoder.decode(raw, cpu));
                        self.intake.recorder.labels_in(raw, cpu);
                    }
                }
            }
        }
        newest
    }

    /// Reads each event's count at the end of a session, and the losses that no record has reported.
    fn close_books(&mut self, user_time: Option<Duration>) -> Vec<(usize, Coverage)> {
        let read = |&event: &usize| Some((event, self.source.read(event).ok()?));
        let readings: Vec<_> = self.kept.iter().filter_map(read).collect();
        // The kernel also counts the periods that the timer skipped while a virtual CPU waited for
        // its host. Those are no records, and nothing was lost unless a ring was full.
        if self.may_have_lost {
            let lost = readings.iter().map(|(_, reading)| reading.lost).sum();
            self.intake.progress.lost.fetch_max(lost, Ordering::Relaxed);
        }
        // Only events that tasks inherit start their periods anew, and switch records miss no time.
        if self.setup.scope.is_per_cpu() || self.setup.is_wall_clock {
            return Vec::new();
        }
        let sources = self.source.sources();
        let coverage = readings.into_iter().filter_map(|(event, reading)| {
            let sampled = Some(&self.setup.events[event])
                .filter(|sampled| sampled.choice.counts_between_samples())?;
            let opened = sources.iter().filter(|source| source.event == event);
            let totals = Totals {
                is_timer: sampled.choice.is_timer(),
                counted: reading.count,
                samples: self.intake.recorder.taken()[event] + reading.lost,
                period: sampled.period,
                restarts: opened.count() as u64 + self.intake.forks * self.cpus as u64,
                user_time,
            };
            Some((event, totals.coverage(&sampled.choice.event)?))
        });
        let coverage = Vec::from_iter(coverage).into_iter();
        let in_this_session = coverage.map(|(event, so_far)| {
            let before = self.covered.insert(event, so_far).unwrap_or_default();
            let counted = so_far.counted.saturating_sub(before.counted);
            let sampled = so_far.sampled.saturating_sub(before.sampled);
            (event, Coverage { counted, sampled })
        });
        in_this_session.collect()
    }

    fn checkpoint(
        &mut self,
        began: u64,
        coverage: Vec<(usize, Coverage)>,
        next_step: NextStep,
    ) -> Checkpoint {
        let now = (Instant::now(), self.intake.progress.samples());
        let (then, before) = std::mem::replace(&mut self.last_checkpoint, now);
        let seconds = then.elapsed().max(CHECKPOINT_INTERVAL).as_secs_f64();
        self.spread_unwinding(now.1.saturating_sub(before) as f64 / seconds);
        self.intake.images.release_unmapped();
        let lost = self.intake.progress.lost();
        let is_last = matches!(next_step, NextStep::Finish);
        Checkpoint {
            batch: self.intake.recorder.take_batch(),
            kept: self.kept.clone(),
            on_trial: self.setup.trial.is_some(),
            lost: lost - std::mem::replace(&mut self.lost_before, lost),
            shares: self.sharing.measure(&*self.source, is_last),
            updates: std::mem::take(&mut self.intake.updates),
            began,
            coverage,
            next_session: None,
            next_step,
        }
    }
}
