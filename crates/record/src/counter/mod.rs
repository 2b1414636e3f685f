//! Counts samples by what was mapped at their time, taking records in the order that they happened.
//!
//! Each sample that is received is either attributed, or entered in the books as unplaced.

mod ticks;
mod unwinders;

use std::num::NonZeroU64;

use profile::{
    Context, Event, EventId, Frame, ImageId, LabelsId, RuntimeAddr, StackId, Stamp, Unplaced,
};

use self::unwinders::{Filing, Unwinders};
use crate::batch::{Batch, KERNEL};
use crate::fast_path::FastPath;
use crate::owners::Owners;
use crate::stack::StackWalker;
use crate::tasks::{App, Tasks};
use crate::wall_clock::WallClock;
use crate::weight::Remainders;
use crate::{
    Change, CountingOptions, HashMap, Mode, Origin, SOME_SWITCHES, SampleDetails, SampleRecord,
    ThreadChange,
};

/// A sample that has its stack and waits for its application.
#[derive(Debug)]
struct Unfiled {
    event: usize,
    context: Context,
    stack: StackId,
    stamp: Stamp,
    counts: u64,
}

#[derive(Debug)]
pub(crate) struct Counter {
    events: Vec<Event>,
    /// For each event, the period of its samples, if that is not its count.
    pub periods: Vec<Option<NonZeroU64>>,
    remainders: Remainders,
    pub options: CountingOptions,
    pub sources: HashMap<u64, usize>,
    pub origin: Option<Origin>,
    pub tasks: Tasks,
    pub owners: Owners,
    pub wall_clock: Option<WallClock>,
    pub walker: StackWalker,
    unwinders: Unwinders,
    /// For each thread, the source that counts for each event and CPU: the first one seen.
    first_sources: HashMap<u32, HashMap<(usize, u32), u64>>,
    /// The samples of processes that have begun an exec. They belong to the program to come.
    loading: HashMap<u32, Vec<Unfiled>>,
    pub taken: Vec<u64>,
    batch: Batch,
}

impl Counter {
    pub fn new(events: Vec<Event>, sources: HashMap<u64, usize>, options: CountingOptions) -> Self {
        Self {
            periods: vec![None; events.len()],
            remainders: Remainders::default(),
            sources,
            origin: None,
            tasks: Tasks::default(),
            owners: Owners::default(),
            wall_clock: None,
            walker: StackWalker::new(options.chain_limit),
            unwinders: Unwinders::default(),
            first_sources: HashMap::default(),
            loading: HashMap::default(),
            taken: vec![0; events.len()],
            batch: Batch::new(&events),
            events,
            options,
        }
    }

    pub fn count_wall_clock(&mut self, period: u64) {
        self.wall_clock = Some(WallClock::new(self.events[0].count, period));
        self.taken.resize(SOME_SWITCHES + 1, 0);
    }

    pub fn unwind_on(&mut self, threads: usize) {
        // A thread's clock needs the stacks of its samples in order.
        if self.wall_clock.is_none() {
            (self.unwinders).grow_to(threads, &self.events, &self.walker);
        }
    }

    #[inline]
    pub fn event_of(&self, source: u64) -> Option<usize> {
        self.sources.get(&source).copied()
    }

    pub fn take_batch(&mut self) -> Batch {
        for (_, samples) in std::mem::take(&mut self.loading) {
            self.file_under(KERNEL, samples);
        }
        self.walker.forget_unmapped_code();
        self.owners.read_anew();
        self.batch.others = self.unwinders.take_batches();
        let next = self.batch.successor(&self.events);
        std::mem::replace(&mut self.batch, next)
    }

    pub fn throttled(&mut self, source: u64) {
        if let Some(event) = self.event_of(source).filter(|&e| e < self.events.len()) {
            let books = &mut self.batch.tallies[event].profile.books;
            books.throttled.insert(self.events[event].name.clone());
        }
    }

    #[inline]
    pub fn count_fast(&mut self, path: &FastPath, frame: Frame, time: u64) {
        self.taken[path.event] += 1;
        let tally = &mut self.batch.tallies[path.event];
        let stack = tally.profile.stacks.push(StackId::ROOT, frame);
        let stamp = Stamp {
            slice: tally.slice(self.origin, time).0,
            labels: path.labels,
        };
        let counts = self.remainders.counts(path.weight);
        tally.count(path.context, stack, stamp, counts);
    }

    #[inline]
    pub fn apply_to_thread(&mut self, time: u64, (pid, tid): (u32, u32), change: ThreadChange) {
        match change {
            ThreadChange::Named(name) => {
                self.file_ticks(tid, time, true);
                self.owners.name(pid, tid, name);
            }
            ThreadChange::Born { parent, creator } => {
                self.owners.inherit((pid, tid), (parent, creator));
            }
            ThreadChange::SeenBlocked(at) => return self.seen_blocked(time, (pid, tid), &at),
            _ => {
                if let Some(clock) = &mut self.wall_clock {
                    clock.thread_change(time, tid, &change);
                }
                return;
            }
        }
        for tally in &mut self.batch.tallies {
            tally.labels.remove(&tid);
        }
    }

    pub fn apply(&mut self, time: u64, change: Change) {
        let mut ended = self.tasks.threads_ended_by(&change);
        if let Change::Exit { tid, .. } = change {
            ended.push(tid);
        }
        self.change_clocks(time, &change, &ended);
        ended.iter().for_each(|&tid| self.owners.exit(time, tid));
        let mapped_in = match change {
            Change::Map { pid, .. } => Some(pid),
            Change::Fork { tid, .. } | Change::Exit { tid, .. } => {
                self.first_sources.remove(&tid);
                None
            }
            _ => None,
        };
        self.tasks.apply(time, change);
        if let Some(pid) = mapped_in
            && let Some(App::Program(code)) = self.tasks.process(pid).map(|process| &process.app)
            && let Some(samples) = self.loading.remove(&pid)
        {
            let app = self.batch.image(code);
            self.file_under(app, samples);
        }
    }

    /// Returns how to count the samples that differ from this one only in address and time.
    #[inline]
    pub fn count(&mut self, sample: &SampleRecord<'_>, details: SampleDetails) -> Option<FastPath> {
        let Some(sampler) = self.event_of(sample.source) else {
            return self.unplaced(0, Unplaced::Other);
        };
        self.taken[sampler] += 1;
        // All samples of a wall-clock recording serve its one event.
        let event = sampler.min(self.events.len() - 1);
        // The idle task has no clock, nor has a task outside our pid namespace.
        if (self.wall_clock.as_ref()).is_some_and(|clock| !clock.follows(sample.tid)) {
            return None;
        }
        if self.options.sources_overlap {
            let of_thread = self.first_sources.entry(sample.tid).or_default();
            if *of_thread
                .entry((sampler, sample.cpu))
                .or_insert(sample.source)
                != sample.source
            {
                return None;
            }
        }
        let labels = self.labels(event, sample, details.cgroup)?;
        if sample.user.is_some()
            && !self.unwinders.is_empty()
            && self.pass_on(event, sample, details, labels).is_some()
        {
            return None;
        }
        let process = self.tasks.process(sample.pid);
        match (sample.mode, process) {
            (Mode::Guest, _) => return self.unplaced(event, Unplaced::GuestMode),
            (Mode::Unknown, _) => return self.unplaced(event, Unplaced::Other),
            (Mode::User, None) => return self.unplaced(event, Unplaced::TaskUnknown),
            _ => {}
        }
        let empty = self
            .walker
            .walk(sample, process.map(|p| &p.space), &mut self.batch);
        if self.walker.frames.is_empty() {
            return self.unplaced(event, Unplaced::NoMapping);
        }
        if self.wall_clock.is_some() {
            self.clock_sample(sampler, sample, empty);
            return None;
        }
        let stack = self.batch.tallies[event].stack(empty, &self.walker.frames);
        let context = self.context(sample.pid, sample.tid, sample.cpu);
        let weight = details.period.or(self.periods[event]).and_then(|period| {
            let count = self.events[event].count;
            self.remainders.weight((event, sample.tid), period, count)
        });
        let (slice, _) = self.batch.tallies[event].slice(self.origin, sample.time);
        let unfiled = Unfiled {
            event,
            context,
            stack,
            stamp: Stamp { slice, labels },
            counts: self.remainders.counts(weight),
        };
        let app = match process.map(|process| &process.app) {
            Some(App::Program(code)) => self.batch.image(code),
            Some(App::Loading) => {
                self.loading.entry(sample.pid).or_default().push(unfiled);
                return None;
            }
            Some(App::Kernel) | None => KERNEL,
        };
        let addresses = match sample.mode {
            _ if sample.has_stack() || empty != StackId::ROOT => None,
            Mode::Kernel => Some(RuntimeAddr(0)..RuntimeAddr(u64::MAX)),
            // JIT samples keep their times.
            _ => process
                .and_then(|process| process.space.find(sample.ip))
                .filter(|mapping| mapping.code.image().is_some())
                .map(|mapping| mapping.start..mapping.end),
        };
        self.file_under(app, [unfiled]);
        Some(FastPath {
            event,
            context: Context { app, ..context },
            labels,
            weight,
            addresses: addresses?,
            first: (sample.ip, self.walker.frames[0]),
        })
    }

    /// Leaves `sample` to another thread, unless it is of a kind that needs more than unwinding.
    #[inline(never)]
    fn pass_on(
        &mut self,
        event: usize,
        sample: &SampleRecord<'_>,
        details: SampleDetails,
        labels: LabelsId,
    ) -> Option<()> {
        let process = self.tasks.process(sample.pid)?;
        let app = match (&process.app, sample.mode) {
            (App::Loading, _) | (_, Mode::Guest | Mode::Unknown) => return None,
            (App::Program(code), _) => Some(code.clone()),
            (App::Kernel, _) => None,
        };
        let weight = details.period.or(self.periods[event]).and_then(|period| {
            let count = self.events[event].count;
            self.remainders.weight((event, sample.tid), period, count)
        });
        let filing = Filing {
            event,
            context: self.context(sample.pid, sample.tid, sample.cpu),
            app,
            space: process.space.clone(),
            labels: self.batch.tallies[event].profile.labels(labels).clone(),
            origin: self.origin,
            counts: self.remainders.counts(weight),
        };
        self.unwinders.pass_on(sample, filing);
        Some(())
    }

    /// A context whose application is yet to be set.
    #[inline]
    fn context(&self, pid: u32, tid: u32, cpu: u32) -> Context {
        // A task in the last steps of its exit has no id any more, and reports -1.
        let id = |id: u32| {
            self.options
                .separate_thread
                .then_some(if id == u32::MAX { 0 } else { id })
        };
        Context {
            tgid: id(pid),
            tid: id(tid),
            cpu: self.options.separate_cpu.then_some(cpu),
            ..Context::new(EventId(0), KERNEL)
        }
    }

    /// `None` if the sample is left out.
    #[inline]
    fn labels(
        &mut self,
        event: usize,
        sample: &SampleRecord<'_>,
        cgroup: Option<NonZeroU64>,
    ) -> Option<LabelsId> {
        let tally = &mut self.batch.tallies[event];
        match tally.labels.get(&sample.tid) {
            Some(&(same, labels)) if same == cgroup => labels,
            _ => {
                let labels = self.owners.labels(sample.pid, sample.tid, cgroup);
                let labels = labels.map(|labels| tally.profile.add_labels(&labels));
                tally.labels.insert(sample.tid, (cgroup, labels));
                labels
            }
        }
    }

    #[inline]
    fn file_under(&mut self, app: ImageId, samples: impl IntoIterator<Item = Unfiled>) {
        for sample in samples {
            let context = Context {
                app,
                ..sample.context
            };
            let tally = &mut self.batch.tallies[sample.event];
            tally.count(context, sample.stack, sample.stamp, sample.counts);
        }
    }

    pub fn unplaced(&mut self, event: usize, reason: Unplaced) -> Option<FastPath> {
        self.batch.tallies[event].unplaced(reason);
        None
    }
}
