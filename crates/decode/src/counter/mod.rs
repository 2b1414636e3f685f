//! Counts samples by what was mapped at their time, taking records in the order that they happened.
//!
//! Each sample that is received is either attributed, or entered in the books as unplaced.

mod attribution;
mod calls;
mod entering;
mod flat;
mod interpreted;
mod taken;
mod ticks;
mod unsampled;
mod unwinders;
mod waking;

use std::ops::Range;

use profile::{Context, EventId, ImageId, RuntimeAddr, StackId, Stamp, Unplaced};
use unwind::Task;

use self::attribution::{Attribution, AttributionKey, Attributor};
pub(crate) use self::calls::Opening;
pub use self::calls::{ProbeTotals, Tracing};
use self::calls::{Scene, Tracer};
use self::flat::FlatCounter;
use self::taken::Taken;
use self::unsampled::EndedTasks;
pub use self::unsampled::{Escaped, Missed};
use self::unwinders::Unwinders;
use crate::HashMap;
use crate::batch::Batch;
use crate::change::{Change, ThreadId};
use crate::config::Config;
use crate::frames::{FrameKinds, KERNEL};
use crate::interpreted::Reads;
use crate::labels::Labeler;
use crate::origin::Origin;
use crate::sample::{Mode, Role, Sample};
use crate::stack::StackWalker;
use crate::tasks::App;
use crate::wall_clock::{Inspections, Spending, ThreadClocks, Traffic};
use crate::weight::Remainders;

/// A sample that has its stack, and waits for its application.
#[derive(Debug)]
struct LoadingSample {
    event: EventId,
    context: Context,
    stack: StackId,
    stamp: Stamp,
    counts: u64,
}

/// The sum of the periods of an event's samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampled {
    pub by_tasks: u64,
    /// The part of `by_tasks` that is left out, because another source has sampled the same time.
    pub repeated: u64,
    /// By events that took the place of the tasks' own for a while.
    pub on_whole_cpus: u64,
    /// What the events on whole CPUs sampled of tasks outside the recording.
    pub of_strangers: u64,
}

impl Sampled {
    #[inline]
    fn add(&mut self, attribution: &Attribution, samples: u64) {
        let sum = match attribution.is_of_whole_cpu {
            true => &mut self.on_whole_cpus,
            false => &mut self.by_tasks,
        };
        let period = attribution.key.period.map_or(0, u64::from);
        *sum = sum.saturating_add(period.saturating_mul(samples));
    }
}

#[derive(Debug)]
pub(crate) struct Counter {
    pub attributor: Attributor,
    pub origin: Option<Origin>,
    pub taken: Taken,
    /// What the samples of each event stand for.
    pub sampled: Vec<Sampled>,
    /// Whether a task that ends now leaves an unfinished period behind.
    pub tasks_miss_periods: bool,
    ended: EndedTasks,
    /// The last sample's attribution. Any change and a new batch clear it.
    attribution: Option<Attribution>,
    remainders: Remainders,
    /// `None` unless one of the events measures wall time.
    clocks: Option<ThreadClocks>,
    /// `None` unless calls are traced.
    pub tracer: Option<Tracer>,
    walker: StackWalker,
    unwinders: Unwinders,
    flat: FlatCounter,
    /// The samples of processes that have begun an exec. They belong to the program to come.
    loading: HashMap<u32, Vec<LoadingSample>>,
    batch: Batch,
}

impl Counter {
    pub fn new(mut config: Config) -> Self {
        let mut labeler = Labeler::new(config.events.len(), config.cgroups.take());
        if config.names_idle_task {
            labeler.apply(ThreadId::main(0), &Change::name("swapper"));
        }
        let waits = config.waits.take();
        Self {
            attributor: Attributor::new(&config, labeler),
            origin: config.origin,
            taken: Taken::new(config.events.len()),
            sampled: vec![Sampled::default(); config.events.len()],
            tasks_miss_periods: false,
            ended: EndedTasks::default(),
            attribution: None,
            remainders: Remainders::new(&config.events),
            clocks: ThreadClocks::new(&config, waits),
            tracer: Tracer::new(&mut config),
            walker: StackWalker::new(&config.kernel, config.omits_callers),
            flat: FlatCounter::default(),
            loading: HashMap::default(),
            batch: Batch::new(&config.events, FrameKinds::of_counting_thread()),
            unwinders: Unwinders::new(config.events, config.kernel),
        }
    }

    /// A thread's clock must see the samples in their order among the switches.
    pub fn needs_samples_in_order(&self) -> bool {
        self.clocks.is_some()
    }

    pub fn unwind_on(&mut self, threads: usize) {
        if !self.needs_samples_in_order() {
            self.unwinders.grow_to(threads);
        }
    }

    pub fn reads(&mut self) -> &mut Reads {
        &mut self.walker.reads
    }

    pub fn expect_newer_code(&mut self) {
        self.walker.expect_newer_code();
    }

    pub fn run_clocks(&mut self, span: Range<u64>) {
        if let Some(tracer) = &mut self.tracer {
            tracer.span = span.clone();
        }
        if let Some(clocks) = &mut self.clocks {
            clocks.span = span;
        }
    }

    pub fn inspections(&mut self, time: u64) -> Inspections {
        let is_wanted = |thread| self.attributor.labeler.admits(thread);
        let clocks = self.clocks.as_mut();
        clocks.map_or_else(Inspections::default, |c| c.inspections(time, is_wanted))
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            sampled_switches: self.taken.switches,
            ..(self.clocks.as_ref()).map_or_else(Traffic::default, |clocks| clocks.traffic)
        }
    }

    /// `time` is that up to which all records have been given.
    pub fn take_batch(&mut self, time: u64) -> Batch {
        if let Some(clocks) = &self.clocks {
            let spending = clocks.spending_at_checkpoint(time);
            for tid in clocks.threads() {
                self.count_ticks(tid, time, spending);
            }
        }
        if let Some(clocks) = &mut self.clocks {
            (clocks.ledger).close(clocks.interval, self.batch.counts(clocks.event));
            clocks.lookups.start_batch();
        }
        if let Some(tracer) = &mut self.tracer {
            tracer.close(&mut self.batch);
        }
        for (_, samples) in std::mem::take(&mut self.loading) {
            self.count_under(KERNEL, samples);
        }
        self.walker.forget_unmapped_code();
        self.attributor.labeler.start_batch();
        self.attribution = None;
        self.batch.others = self.unwinders.take_batches();
        self.batch.take()
    }

    /// Divides the counts that each event has `missed` in this session among its tasks, of which
    /// those that still live are taken to end at `time`.
    pub fn count_missed(&mut self, time: u64, missed: &[Missed]) {
        let mut ended = std::mem::take(&mut self.ended);
        if !missed.is_empty() {
            for thread in Vec::from_iter(self.attributor.tasks.threads()) {
                ended.add(time, thread, &mut self.attributor);
            }
        }
        for part in missed {
            ended.divide(part.event, part.unfinished, self.origin, &mut self.batch);
            if part.lost > 0 {
                self.count_escaped(time, &ended.owner_of_losses(), part.event, part.lost);
            }
        }
    }

    pub fn count_escaped(&mut self, time: u64, process: &Escaped, event: EventId, counts: u64) {
        process.count(
            event,
            counts,
            self.origin,
            time,
            &mut self.attributor,
            &mut self.batch,
        );
    }

    /// A record whose event is unknown goes in the books of the first event.
    pub fn note_unreadable(&mut self) {
        self.batch.counts(EventId(0)).note_unplaced(Unplaced::Other);
    }

    pub fn note_throttling(&mut self, role: Role) {
        if let Some(event) = self.event_of(role).filter(|_| !role.samples_switches()) {
            self.batch.counts(event).note_throttling();
        }
    }

    /// The event that the samples with `role` serve, if this recording has it.
    fn event_of(&self, role: Role) -> Option<EventId> {
        match role {
            Role::Count(event) => self.taken.has_event(event).then_some(event),
            Role::Running | Role::Switches { .. } => {
                self.clocks.as_ref().map(|clocks| clocks.event)
            }
            _ => None,
        }
    }

    #[inline]
    pub fn apply(&mut self, time: u64, thread: ThreadId, change: Change) {
        self.attribution = None;
        match (change, &mut self.clocks) {
            (Change::SeenBlocked(at), Some(clocks)) => {
                let sample = ticks::sample_of_blocked(time, thread, &at);
                let process = self.attributor.tasks.process(thread.pid);
                let (space, batch) = (process.map(|p| &p.space), &mut self.batch);
                let base = match at.interpreted.as_ref().zip(space) {
                    Some((read, space)) => {
                        let task = Task {
                            pid: thread.pid,
                            time,
                            space,
                        };
                        self.walker.walk_interpreted(read, &sample, &task, batch)
                    }
                    None => self.walker.walk(&sample, space, batch),
                };
                let frames = &self.walker.frames;
                if let Some(stack) = ticks::hold(base, frames, clocks.event, &mut self.batch) {
                    clocks.seen_blocked(time, thread.tid, &at, stack);
                }
            }
            (step @ Change::SwitchedOut { is_preempted, .. }, Some(clocks))
                if self.walker.reads.is_read(thread.pid) =>
            {
                // The sample of a switch lacks the language's frames, which only a look can find.
                if !is_preempted {
                    clocks.leave_to_looks(thread.tid);
                }
                // The time that a reader takes is no wait of the program's.
                let resumable = self
                    .walker
                    .reads
                    .end_of_read(thread.tid, time)
                    .filter(|_| is_preempted);
                clocks.apply(resumable.unwrap_or(time), thread, &step);
            }
            (Change::Waking(by), Some(clocks)) => {
                clocks.count_waking(by);
                waking::note((time, thread.tid), by, None, clocks, &self.attributor);
                clocks.apply(time, thread, &Change::Woken);
            }
            // Most changes of a wall-clock recording concern nothing but a clock.
            (
                step @ (Change::SwitchedIn { .. } | Change::SwitchedOut { .. } | Change::Woken),
                Some(clocks),
            ) => clocks.apply(time, thread, &step),
            (change, _) => self.apply_to_all(time, thread, change),
        }
    }

    fn apply_to_all(&mut self, time: u64, thread: ThreadId, change: Change) {
        // The time so far belongs to the old program and the old name.
        if matches!(change, Change::Exec { .. } | Change::Name { .. }) {
            self.count_ticks(thread.tid, time, Spending::All);
        }
        for tid in self.attributor.tasks.threads_ended_by(thread, &change) {
            self.count_ticks(tid, time, Spending::All);
            self.clocks.iter_mut().for_each(|clocks| clocks.remove(tid));
            if self.tasks_miss_periods && self.clocks.is_none() {
                self.ended
                    .add(time, ThreadId::new(thread.pid, tid), &mut self.attributor);
            }
            self.attributor.labeler.exit(time, tid);
            (self.tracer.iter_mut()).for_each(|tracer| tracer.exit(ThreadId::new(thread.pid, tid)));
        }
        (self.tracer.iter_mut()).for_each(|tracer| tracer.apply(time, thread, &change));
        if let Some(clocks) = &mut self.clocks {
            clocks.apply(time, thread, &change);
        }
        let is_mapping = matches!(change, Change::Map(_));
        let is_end = matches!(change, Change::Exit | Change::Gone);
        self.attributor.apply(time, thread, change);
        if let Some(tracer) = &mut self.tracer
            && is_end
            && !self.attributor.tasks.is_living(thread.pid)
        {
            tracer.forget_process(thread.pid);
        }
        if is_mapping
            && let Some(process) = self.attributor.tasks.process(thread.pid)
            && let App::Program(code) = &process.app
            && let Some(samples) = self.loading.remove(&thread.pid)
        {
            let app = self.batch.kinds.image(code);
            self.count_under(app, samples);
        }
    }

    fn count_ticks(&mut self, tid: u32, time: u64, spending: Spending) {
        if let Some(clocks) = &mut self.clocks
            && let Some((thread, spent)) = clocks.spend(tid, time, spending)
        {
            let (attributor, batch) = (&mut self.attributor, &mut self.batch);
            entering::enter(thread, spent, clocks, self.origin, attributor, batch);
        }
    }

    fn count_under(&mut self, app: ImageId, samples: Vec<LoadingSample>) {
        for sample in samples {
            let context = Context {
                app,
                ..sample.context
            };
            let counts = self.batch.counts(sample.event);
            counts.note_received(1);
            counts.add(context, sample.stack, sample.stamp, sample.counts);
        }
    }

    #[inline]
    pub fn count(&mut self, sample: &Sample<'_>) {
        if let Some(tracer) = self.tracer.as_mut().filter(|_| sample.role.traces()) {
            let mut scene = Scene {
                attributor: &mut self.attributor,
                walker: &mut self.walker,
                batch: &mut self.batch,
            };
            return tracer.take(sample, &mut scene);
        }
        if let Role::WakingStacks { tid_at } = sample.role {
            return self.take_wakers_stack(sample, sample.tid_in_fields(tid_at));
        }
        let key = AttributionKey::of(sample);
        if !matches!(&self.attribution, Some(last) if last.key == key) {
            self.attribution = self.attribute(key);
        }
        let Some(attribution) = &mut self.attribution else {
            return self.note_left_out(sample);
        };
        self.taken.add(sample.role, 1);
        let (event, batch) = (attribution.event, &mut self.batch);
        if matches!(sample.role, Role::Count(_) | Role::Running) {
            self.sampled[event.0 as usize].add(attribution, 1);
            if let Some(tracer) = self.tracer.as_mut().filter(|_| event == EventId(0)) {
                tracer.totals.add_sample(sample.mode);
            }
        }
        if let Some(reason) = attribution.reason_for_no_frame(sample.mode) {
            return batch.counts(event).note_unplaced(reason);
        }
        let (context, labels) =
            (self.attributor).filing(sample, attribution, &mut self.walker.reads, batch);
        if !matches!(sample.role, Role::Count(_)) {
            return self.give_to_clock(sample);
        }
        if sample.user.is_some()
            && self.unwinders.have_room()
            && !self.walker.reads.is_interpreter(sample.pid)
            && let Some(portable) = attribution.portable(batch)
        {
            let portable = portable.clone();
            let counts = self.remainders.counts(attribution.weight, 1);
            return (self.unwinders).pass_on(sample, portable, self.origin, counts);
        }
        let Some(stack) = (self.walker).stack(sample, attribution.space.as_ref(), batch, event)
        else {
            return batch.counts(event).note_unplaced(Unplaced::NoMapping);
        };
        let stamp = Stamp {
            slice: batch.counts(event).slice(self.origin, sample.time).id,
            labels,
        };
        let counts = self.remainders.counts(attribution.weight, 1);
        if attribution.is_loading {
            let waiting = LoadingSample {
                event,
                context,
                stack,
                stamp,
                counts,
            };
            return self.loading.entry(sample.pid).or_default().push(waiting);
        }
        let is_observation = !self.walker.reads.take_repeat();
        batch.counts(event).note_received(is_observation.into());
        batch.counts(event).add(context, stack, stamp, counts);
    }

    /// Counts the flat samples that differ from the last sample only in their addresses and times.
    /// If they need more than that, none is taken from `samples`.
    #[inline]
    pub fn count_alike(&mut self, mode: Mode, samples: impl Iterator<Item = (RuntimeAddr, u64)>) {
        if let Some(attribution) = &self.attribution
            && let role @ Role::Count(_) = attribution.key.role
            && !attribution.is_loading
            && !self
                .walker
                .reads
                .is_interpreter(attribution.key.thread().pid)
            && attribution.reason_for_no_frame(mode).is_none()
        {
            let run = flat::Run {
                attribution,
                mode,
                origin: self.origin,
                remainders: &mut self.remainders,
                batch: &mut self.batch,
            };
            let samples = self.flat.count(run, samples);
            self.taken.add(role, samples);
            self.sampled[attribution.event.0 as usize].add(attribution, samples);
        }
    }

    /// The kernel counts for each of two sources that sample one thread, so both add to what is held
    /// against its count.
    fn note_left_out(&mut self, sample: &Sample<'_>) {
        let is_strangers = self.attributor.sees_strangers(sample.source);
        if !is_strangers {
            self.taken.add(sample.role, 1);
        }
        if let (Role::Count(event), Some(period)) = (sample.role, sample.period)
            && let Some(sampled) = self.sampled.get_mut(event.0 as usize)
        {
            let sum = match is_strangers {
                true => &mut sampled.of_strangers,
                false => &mut sampled.by_tasks,
            };
            *sum = sum.saturating_add(period.get());
            if !is_strangers {
                sampled.repeated = sampled.repeated.saturating_add(period.get());
            }
        }
    }

    /// `None` if the sample is left out.
    fn attribute(&mut self, key: AttributionKey) -> Option<Attribution> {
        let Some(event) = self.event_of(key.role) else {
            self.note_unreadable();
            return None;
        };
        // The idle task has no clock, nor has a task outside our pid namespace.
        let lacks_clock = |clocks: &ThreadClocks| !clocks.follows(key.thread().tid);
        if !matches!(key.role, Role::Count(_)) && self.clocks.as_ref().is_some_and(lacks_clock) {
            return None;
        }
        (self.attributor).attribute(key, event, &mut self.remainders, &mut self.batch)
    }
}
