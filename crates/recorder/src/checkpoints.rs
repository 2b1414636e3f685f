//! Names each batch of samples and hands it to the sink.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use perf::Stacks;
use profile::{EventId, Notice, Profile, Run};
use symbols::RunningKernel;
use symbols::naming::SymbolNamer;

use crate::conditions::ConditionsWatch;
use crate::jit::Jit;
use crate::messages::{Action, Checkpoint, CodeUpdates, NextStep};
use crate::setup::Setup;
use crate::sharing::Correction;
use crate::wall_clock::PendingWakers;
use crate::{CheckpointSink, Error, Plan, Result};

/// How many files without names are listed one by one.
const MOST_LISTED: usize = 5;

/// A finished recording.
pub struct Finished {
    /// The events, the books and the description of this run alone. The session may hold earlier
    /// runs too.
    pub this_run: Profile,
    pub warnings: Vec<Notice>,
}

type LiveNamer = SymbolNamer<RunningKernel, Jit>;

/// The samples of an event that may yet win the rate trial.
struct SetAside {
    event: EventId,
    profile: Profile,
}

pub(crate) struct Checkpointer<S> {
    plan: Plan,
    setup: Setup,
    /// The run without its conditions, of which each checkpoint has its own.
    run: Run,
    conditions: Option<ConditionsWatch>,
    namer: LiveNamer,
    sink: S,
    is_paused: bool,
    correction: Correction,
    wakers: PendingWakers,
    /// The sparse samples, while the dense ones are being written.
    sparse: Option<SetAside>,
    /// The events and the books of this run, without its samples.
    this_run: Profile,
    /// Whether the sink could not end the session when it should have.
    is_rotation_late: bool,
    /// The warnings of the session before, which are not told again.
    last_warnings: Vec<Notice>,
}

impl<S: CheckpointSink> Checkpointer<S> {
    /// `is_live` says whether the samples are of this host, and not replayed.
    pub fn new(
        plan: Plan,
        setup: Setup,
        run: Run,
        sink: S,
        is_live: bool,
        kernel: impl FnOnce() -> RunningKernel,
    ) -> Self {
        Self {
            conditions: is_live.then(|| ConditionsWatch::start(&setup)),
            namer: SymbolNamer::new(kernel(), Jit::new(setup.features.monotonic_clock)),
            sparse: setup.trial.as_ref().map(|trial| SetAside {
                event: trial.sparse,
                profile: Profile::default(),
            }),
            plan,
            setup,
            run,
            sink,
            is_paused: false,
            correction: Correction::default(),
            wakers: PendingWakers::default(),
            this_run: Profile::default(),
            is_rotation_late: false,
            last_warnings: Vec::new(),
        }
    }

    pub fn run(mut self, checkpoints: &Receiver<Checkpoint>) -> Result<Finished> {
        while let Some(mut checkpoint) = self.receive(checkpoints) {
            let new = self.name(&mut checkpoint);
            self.this_run.add_books(&new);
            let is_routine = matches!(checkpoint.next_step, NextStep::GoOn);
            if !(self.is_paused && new.books.received == 0 && is_routine) {
                self.sink.checkpoint(&new)?;
            }
            let late = self.namer.late_wakers(&checkpoint.batch);
            self.wakers.add(&late, &mut self.sink);
            if !is_routine || checkpoint.next_session.is_some() {
                self.wakers.store(&mut self.sink);
            }
            let late = (self.is_rotation_late && is_routine).then_some(self.run.ended);
            if let Some(started) = checkpoint.next_session.or(late) {
                self.rotate(started)?;
            }
            match checkpoint.next_step {
                // Sparse samples that are set aside would miss the late names.
                NextStep::GoOn if checkpoint.on_trial => {}
                NextStep::GoOn => self
                    .namer
                    .jit
                    .retire_ended(self.run.ended, &mut self.sink)?,
                NextStep::Act(action, reply) => {
                    let outcome = self.act(action).map(|()| self.sink.take_warnings());
                    drop(reply.send(outcome));
                }
                NextStep::Finish => {
                    let mut finished = self.finish()?;
                    finished.warnings.extend(checkpoint.notices);
                    return Ok(finished);
                }
            }
        }
        Err(Error::Crashed)
    }

    /// Waits for the next checkpoint, and until the first follows the target into its cgroup.
    fn receive(&mut self, checkpoints: &Receiver<Checkpoint>) -> Option<Checkpoint> {
        while let Some(pause) = (self.conditions.as_mut()).and_then(ConditionsWatch::follow_target)
        {
            match checkpoints.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received.ok(),
            }
        }
        checkpoints.recv().ok()
    }

    /// Ends the session, and begins one that `started` then.
    fn rotate(&mut self, started: u64) -> Result<()> {
        let next = Run {
            started,
            ended: started,
            ..self.run.clone()
        };
        self.namer.jit.publish(&mut self.sink)?;
        self.is_rotation_late = !self.sink.rotate(&opening(&self.setup, &next))?;
        if !self.is_rotation_late {
            self.run = next;
            self.namer.jit.start_session();
        }
        let warnings = [self.take_naming_warnings(), self.sink.take_warnings()].concat();
        if let Some(rotation) = &self.plan.rotation {
            let new = warnings.iter().filter(|w| !self.last_warnings.contains(w));
            new.for_each(|warning| (rotation.tell)(warning));
        }
        self.last_warnings = warnings;
        Ok(())
    }

    fn finish(mut self) -> Result<Finished> {
        self.namer.jit.retire_all(&mut self.sink)?;
        let mut warnings = self.take_naming_warnings();
        warnings.extend(self.sink.complete(self.plan.log)?);
        self.this_run.runs.push(self.run);
        Ok(Finished {
            this_run: self.this_run,
            warnings,
        })
    }

    fn take_naming_warnings(&mut self) -> Vec<Notice> {
        let unread = self.namer.take_unread_files();
        let mut warnings = std::mem::take(&mut self.namer.jit.warnings);
        warnings.extend(unread.iter().take(MOST_LISTED).map(|(path, reason)| {
            Notice::warning(format!(
                "samples in {} may lack their names and callers: {}.",
                path.display(),
                reason.trim_end_matches('.')
            ))
        }));
        if let Some(more @ 1..) = unread.len().checked_sub(MOST_LISTED) {
            warnings.push(Notice::warning(format!(
                "{more} more files could not be read."
            )));
        }
        warnings
    }

    fn name(&mut self, checkpoint: &mut Checkpoint) -> Profile {
        let named = self.sink.while_working(|| {
            apply(std::mem::take(&mut checkpoint.updates), &mut self.namer);
            self.namer.profile(&checkpoint.batch, &checkpoint.kept)
        });
        let mut new = self.plan.filing.apply(named);
        self.run.ready_counts_as_blocked |= checkpoint.ready_counts_as_blocked;
        (self.correction).apply(&checkpoint.shares, &self.setup, &mut new, &mut self.run);
        // A reset or a save has begun a new run.
        new.move_slices_to_run(self.run.started);
        if let Some(sparse) = self.sparse.as_mut().filter(|_| checkpoint.on_trial) {
            let named = self.namer.profile(&checkpoint.batch, &[sparse.event]);
            sparse.profile.merge(&named);
            sparse.profile.books.lost_by_kernel += checkpoint.lost;
        } else if let Some(sparse) = self.sparse.take()
            && checkpoint.kept == [sparse.event]
        {
            self.this_run = Profile::default();
            self.this_run.add_books(&sparse.profile);
            self.sink.replace(sparse.profile);
        }
        new.books.lost_by_kernel = checkpoint.lost;
        self.run.ended = checkpoint.began;
        self.run.finished = matches!(checkpoint.next_step, NextStep::Finish);
        for &(event, coverage) in &checkpoint.coverage {
            let event = new.add_event(self.setup.event(event).clone());
            let sum = new.books.coverage.entry(event).or_default();
            sum.counted += coverage.counted;
            sum.sampled += coverage.sampled;
        }
        let conditions = self.conditions.as_mut().map(|watch| watch.read(&new));
        let run = Run {
            conditions: conditions.unwrap_or_default(),
            ..self.run.clone()
        };
        (self.sparse.iter_mut()).for_each(|sparse| sparse.profile.add_run(&run));
        new.runs.push(run);
        new
    }

    fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        self.is_paused = is_paused;
        self.sink.set_paused(is_paused)
    }

    fn act(&mut self, action: Action) -> Result<()> {
        let next_run = Run {
            started: self.run.ended,
            ..self.run.clone()
        };
        match action {
            Action::Flush => return Ok(()),
            Action::Publish => {
                self.namer.jit.publish(&mut self.sink)?;
                return self.sink.publish();
            }
            Action::Pause => {
                self.act(Action::Publish)?;
                return self.set_paused(true);
            }
            Action::Resume => return self.set_paused(false),
            Action::NoteFailure(how) => {
                self.run.failure = Some(how);
                return Ok(());
            }
            Action::Reset => self.sink.reset(&opening(&self.setup, &next_run))?,
            Action::Save(name) => {
                self.namer.jit.publish(&mut self.sink)?;
                self.sink.save_as(&name, &opening(&self.setup, &next_run))?;
            }
        }
        self.run = next_run;
        Ok(())
    }
}

/// Gets `namer` ready for the next batch.
fn apply(mut updates: CodeUpdates, namer: &mut LiveNamer) {
    namer.kernel.refresh();
    // They come ring by ring, and a program often gets the address of the one before.
    updates.kernel_symbols.sort_by_key(|symbol| symbol.time);
    for symbol in updates.kernel_symbols {
        if symbol.removed {
            namer.kernel.remove_symbol(symbol.start);
        } else {
            (namer.kernel).add_symbol(symbol.start, symbol.size, &symbol.name);
        }
    }
    namer.jit.update(updates.jit);
}

/// A profile with the run and its events, and no samples yet.
pub(crate) fn opening(setup: &Setup, run: &Run) -> Profile {
    let mut profile = Profile::default();
    for event in setup.first_events() {
        profile.add_event(setup.event(event).clone());
    }
    profile.runs.push(run.clone());
    profile
}

pub(crate) fn describe_run(plan: &Plan, setup: &Setup) -> Run {
    let system = rustix::system::uname();
    let text = |field: &std::ffi::CStr| field.to_string_lossy().into_owned();
    let stacks = match setup.stacks {
        Stacks::None | Stacks::Innermost { .. } => "none".to_owned(),
        Stacks::Chain => "frame pointers".to_owned(),
        Stacks::Copy { bytes, .. } => format!("unwound from the top {} KiB", bytes >> 10),
    };
    let notes = [
        (
            "kernel",
            format!("{} {}", text(system.release()), text(system.machine())),
        ),
        ("stacks", stacks),
    ];
    let started = setup.origin.started;
    Run {
        started,
        ended: started,
        finished: false,
        host: text(system.nodename()),
        command: Some(plan.subject.clone()),
        not_profiled: plan.not_profiled.clone(),
        ready_counts_as_blocked: setup.ready_counts_as_blocked,
        rotation: plan.rotation.map(|rotation| rotation.interval),
        notes: notes.map(|(name, value)| (name.to_owned(), value)).into(),
        ..Run::default()
    }
}
