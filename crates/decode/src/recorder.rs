//! Takes records as the rings give them, and has them counted in order.

use std::num::NonZeroU64;
use std::ops::Range;

use profile::{Event, Unplaced};

use crate::counter::Counter;
use crate::queue::{AnyChange, Item, Queue};
use crate::{
    Batch, CgroupReader, Change, CountingOptions, Decoder, Inspection, Origin, RawRecord,
    SampleDetails, SampleRecord, ThreadChange, raw_records,
};

/// Puts samples in order with the changes of their processes, and counts them.
#[derive(Debug)]
pub struct Recorder {
    queue: Queue,
    latest: u64,
    /// The time up to which everything has been counted.
    settled: u64,
    counter: Counter,
}

impl Recorder {
    /// `sources` gives the index in `events` for each id that samples carry.
    pub fn new(
        events: Vec<Event>,
        sources: impl IntoIterator<Item = (u64, usize)>,
        options: CountingOptions,
    ) -> Self {
        Self {
            queue: Queue::default(),
            latest: 0,
            settled: 0,
            counter: Counter::new(events, sources.into_iter().collect(), options),
        }
    }

    /// Takes the ids of descriptors that were opened later, as [`new`](Self::new) does. With
    /// `overlap`, a thread may from now on be sampled by two sources of one event.
    pub fn add_sources(&mut self, sources: impl IntoIterator<Item = (u64, usize)>, overlap: bool) {
        self.counter.sources.extend(sources);
        self.counter.options.sources_overlap |= overlap;
    }

    /// Says that the `event`th event is sampled every `period` events instead of at its count.
    /// Its samples are turned into counts that stand for the same amount.
    pub fn set_period(&mut self, event: usize, period: u64) {
        self.counter.remainders.periods[event] = NonZeroU64::new(period);
    }

    /// Gives each sample from now on a slice of the run that began at `origin`.
    pub fn set_origin(&mut self, origin: Origin) {
        self.counter.origin = Some(origin);
    }

    /// Labels each sample from now on with its cgroup.
    pub fn set_cgroups(&mut self, reader: Box<dyn CgroupReader>) {
        self.counter.owners.reader = Some(reader);
    }

    /// Says that the samples were taken on another architecture, named as by `uname -m`.
    pub fn set_machine(&mut self, machine: &str) {
        self.counter.walker.set_machine(machine);
    }

    /// Says which kernel took the samples, as `uname -m` and `uname -r` name it. On x86-64 before
    /// Linux 4.1, a task in a system call has the stack pointer of its last interrupt.
    pub fn set_kernel(&mut self, machine: &str, release: &str) {
        let mut numbers = release
            .split(['.', '-'])
            .map(|part| part.parse::<u32>().ok());
        let version = numbers.next().flatten().zip(numbers.next().flatten());
        if machine == "x86_64" && version.is_some_and(|version| version < (4, 1)) {
            self.counter.walker.distrust_system_calls();
        }
        self.set_machine(machine);
    }

    /// Has so many other threads help to unwind copied stacks from now on. Their number never falls.
    pub fn unwind_on(&mut self, threads: usize) {
        self.counter.unwind_on(threads);
    }

    /// Makes the only event count each thread's time, running or not. Its own samples are those of
    /// a timer of `period`. The sources of [`EVERY_SWITCH`](crate::EVERY_SWITCH) and
    /// [`SOME_SWITCHES`](crate::SOME_SWITCHES) give the stacks of waits.
    pub fn count_wall_clock(&mut self, period: u64) {
        self.counter.count_wall_clock(period);
    }

    /// Says from when until when the threads' clocks run. Each end is `u64::MAX` while unknown.
    pub fn set_clock_span(&mut self, span: Range<u64>) {
        if let Some(clock) = &mut self.counter.wall_clock {
            clock.set_span(span);
        }
    }

    /// Says that it is `time` now, though no record may show it.
    pub fn advance_to(&mut self, time: u64) {
        self.latest = self.latest.max(time);
    }

    /// The threads that a wall-clock recording should read from `/proc` now. What is found goes to
    /// [`thread_change`](Self::thread_change).
    pub fn inspections(&mut self, tries_short_waits: bool) -> Vec<Inspection> {
        self.counter.inspections(self.settled, tries_short_waits)
    }

    /// Takes the samples in `bytes`, which come from the ring of `cpu`, and skips all other records.
    pub fn samples_in(&mut self, bytes: &[u8], cpu: u32, decoder: &mut Decoder) {
        let mut records = raw_records(bytes).peekable();
        while let Some(raw) = records.find(|raw| raw.sample_time().is_some()) {
            let details = decoder.details(raw);
            let Some(sample) = decoder.sample(raw, cpu) else {
                self.malformed();
                continue;
            };
            if self.count_or_queue(&sample, details).is_none() {
                continue;
            }
            // Most samples without callers need no decoding.
            let alike = std::iter::from_fn(|| {
                let found = records.peek()?.address_and_time_if_like(&raw);
                let (address, time) = found.filter(|&(_, time)| time < self.queue.horizon)?;
                self.latest = self.latest.max(time);
                records.next();
                Some((address, time))
            });
            self.counter.count_alike(sample.mode, alike);
        }
    }

    pub fn sample(&mut self, sample: &SampleRecord<'_>) {
        self.count_or_queue(sample, SampleDetails::default());
    }

    /// Takes a sample that stands for `period` events, whatever its event's count is.
    pub fn sample_with_period(&mut self, sample: &SampleRecord<'_>, period: u64) {
        let details = SampleDetails {
            period: NonZeroU64::new(period.max(1)),
            cgroup: None,
        };
        self.count_or_queue(sample, details);
    }

    pub fn sample_with_details(&mut self, sample: &SampleRecord<'_>, details: SampleDetails) {
        self.count_or_queue(sample, details);
    }

    #[inline]
    fn count_or_queue(&mut self, sample: &SampleRecord<'_>, details: SampleDetails) -> Option<()> {
        self.latest = self.latest.max(sample.time);
        if self.queue.lets_pass(sample) {
            return self.counter.count(sample, details);
        }
        self.queue.push_sample(sample, details);
        None
    }

    pub fn change(&mut self, time: u64, change: Change) {
        self.latest = self.latest.max(time);
        self.counter.owners.foresee(&change);
        self.queue.push_change(time, AnyChange::Process(change));
    }

    pub fn thread_change(&mut self, time: u64, pid: u32, tid: u32, change: ThreadChange) {
        self.latest = self.latest.max(time);
        (self.queue).push_change(time, AnyChange::Thread((pid, tid), change));
    }

    /// Takes what `raw`, from the ring of `cpu`, tells of threads and cgroups. Its
    /// [`Record`](crate::Record) leaves that out.
    pub fn labels_in(&mut self, raw: RawRecord<'_>, cpu: u32) {
        if let Some((time, (pid, tid), change)) = raw.thread_change(cpu) {
            self.thread_change(time, pid, tid, change);
        } else if let Some(((id, path), reader)) =
            raw.new_cgroup().zip(self.counter.owners.reader.as_mut())
        {
            reader.announce(id, path);
        }
    }

    /// Whether `raw`, which is no sample, comes from an event that samples switches. Their losses
    /// cost no time: a wait without a sample is as any other that was not sampled.
    pub fn is_from_switch_sampler(&self, raw: RawRecord<'_>) -> bool {
        self.counter.wall_clock.is_some()
            && (raw.writer()).is_some_and(|(_, source)| self.counter.event_of(source) > Some(0))
    }

    /// Notes a record that cannot be read. It may have been a sample.
    pub fn malformed(&mut self) {
        self.counter.unplaced(0, Unplaced::Other);
    }

    pub fn throttled(&mut self, source: u64) {
        self.counter.throttled(source);
    }

    /// The time of the newest record so far.
    pub fn latest(&self) -> u64 {
        self.latest
    }

    /// Says that all changes up to `horizon` have been given. Until [`settle`](Self::settle), older
    /// samples of the other processes need not wait, which spares copying their stacks.
    pub fn has_all_changes(&mut self, horizon: u64) {
        // A thread's clock needs its samples in order, too.
        if self.counter.wall_clock.is_none() {
            self.queue.set_horizon(horizon);
        }
    }

    /// Counts what is waiting, up to `horizon`: no older record may be left in any ring.
    pub fn settle(&mut self, horizon: u64) {
        self.settled = horizon;
        self.queue.release(horizon, |item| match item {
            Item::Sample(sample, details) => drop(self.counter.count(&sample, details)),
            Item::Change(time, AnyChange::Process(change)) => self.counter.apply(time, change),
            Item::Change(time, AnyChange::Thread(task, change)) => {
                self.counter.apply_to_thread(time, task, change);
            }
        });
        self.counter.walker.expect_newer_code();
    }

    /// The processes that have not exited, as far as has been settled.
    pub fn processes(&self) -> Vec<u32> {
        self.counter.tasks.living().collect()
    }

    /// The number of samples of each event so far, including those that a second source repeated.
    pub fn taken(&self) -> &[u64] {
        &self.counter.taken
    }

    /// What has been counted since the last call.
    pub fn take_batch(&mut self) -> Batch {
        self.counter.file_all_ticks(self.settled);
        self.counter.take_batch()
    }
}
