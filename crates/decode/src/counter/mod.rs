//! Counts samples by what was mapped at their time, taking records in the order that they happened.
//!
//! Each sample that is received is either attributed, or entered in the books as unplaced.

mod alike;
mod route;
mod ticks;
mod unwinders;

use profile::{Context, Event, EventId, ImageId, StackId, Stamp, Unplaced};

use self::alike::{NO_REPEATS, RepeatTable};
use self::route::{Route, RouteKey};
use self::unwinders::Unwinders;
use crate::batch::{Batch, KERNEL};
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
    pub remainders: Remainders,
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
    /// That of the last sample, until anything changes.
    route: Option<Route>,
    repeats: RepeatTable,
    batch: Batch,
}

impl Counter {
    pub fn new(events: Vec<Event>, sources: HashMap<u64, usize>, options: CountingOptions) -> Self {
        Self {
            remainders: Remainders::new(&events),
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
            route: None,
            repeats: NO_REPEATS,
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
        self.route = None;
        self.batch.take(&self.events)
    }

    pub fn throttled(&mut self, source: u64) {
        if let Some(event) = self.event_of(source).filter(|&e| e < self.events.len()) {
            let books = &mut self.batch.tallies[event].profile.books;
            books.throttled.insert(self.events[event].name.clone());
        }
    }

    #[inline]
    pub fn apply_to_thread(&mut self, time: u64, (pid, tid): (u32, u32), change: ThreadChange) {
        self.route = None;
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
        self.route = None;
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

    /// Returns `Some` if those that are like `sample` can go to [`count_alike`](Self::count_alike).
    #[inline]
    pub fn count(&mut self, sample: &SampleRecord<'_>, details: SampleDetails) -> Option<()> {
        let key = RouteKey::of(sample, details);
        match &self.route {
            Some(route) if route.key == key => self.taken[route.sampler] += 1,
            _ => self.route = self.find_route(key),
        }
        let route = self.route.as_ref()?;
        let (event, space) = (route.event, route.space.as_ref());
        match (sample.mode, space) {
            (Mode::Guest, _) => return self.unplaced(event, Unplaced::GuestMode),
            (Mode::Unknown, _) => return self.unplaced(event, Unplaced::Other),
            (Mode::User, None) => return self.unplaced(event, Unplaced::TaskUnknown),
            _ => {}
        }
        if self.wall_clock.is_some() {
            let (sampler, empty) = (
                route.sampler,
                self.walker.walk(sample, space, &mut self.batch, None),
            );
            if self.walker.frames.is_empty() {
                return self.unplaced(event, Unplaced::NoMapping);
            }
            self.clock_sample(sampler, sample, empty);
            return None;
        }
        if let Some(filing) = route.filing.as_ref().filter(|_| sample.user.is_some())
            && self.unwinders.have_room()
        {
            let counts = self.remainders.counts(route.weight, 1);
            (self.unwinders).pass_on(sample, filing, self.origin, counts);
            return None;
        }
        let Some(stack) = self.walker.stack(sample, space, &mut self.batch, event) else {
            return self.unplaced(event, Unplaced::NoMapping);
        };
        let tally = &mut self.batch.tallies[event];
        let stamp = Stamp {
            slice: tally.slice(self.origin, sample.time).0,
            labels: route.labels,
        };
        let (context, counts) = (route.context, self.remainders.counts(route.weight, 1));
        if route.is_loading {
            let unfiled = Unfiled {
                event,
                context,
                stack,
                stamp,
                counts,
            };
            self.loading.entry(sample.pid).or_default().push(unfiled);
            return None;
        }
        tally.count(context, stack, stamp, (1, counts));
        (!sample.has_stack()).then_some(())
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

    fn file_under(&mut self, app: ImageId, samples: Vec<Unfiled>) {
        for sample in samples {
            let context = Context {
                app,
                ..sample.context
            };
            let tally = &mut self.batch.tallies[sample.event];
            tally.count(context, sample.stack, sample.stamp, (1, sample.counts));
        }
    }

    pub fn unplaced(&mut self, event: usize, reason: Unplaced) -> Option<()> {
        self.batch.tallies[event].unplaced(reason);
        None
    }
}
