//! Takes records as the rings give them, and has them counted in order.

use std::ops::Range;

use profile::EventId;

use crate::batch::Batch;
use crate::change::{Change, ThreadId};
use crate::config::Config;
use crate::counter::{Counter, Escaped, Missed, ProbeTotals, Sampled};
use crate::format::{Decoder, FlatPattern, RawRecord, raw_records};
use crate::interpreted::Reads;
use crate::origin::Origin;
use crate::queue::{Item, Queue, WaitingChange};
use crate::sample::{Role, Sample};
use crate::wall_clock::{Inspections, Traffic};

/// Puts samples in order with the changes of their processes, and sums them into batches.
#[derive(Debug)]
pub struct Aggregator {
    queue: Queue,
    latest: u64,
    /// The time up to which everything has been counted.
    settled: u64,
    counter: Counter,
}

impl Aggregator {
    pub fn new(config: Config) -> Self {
        Self {
            queue: Queue::default(),
            latest: 0,
            settled: 0,
            counter: Counter::new(config),
        }
    }

    #[inline]
    pub fn sample(&mut self, sample: &Sample<'_>) {
        self.advance_to(sample.time);
        if self.takes_as_wake_up(sample) {
            return;
        }
        match self.queue.lets_pass(sample) {
            true => self.counter.count(sample),
            false => self.queue.push_sample(sample),
        }
    }

    #[inline]
    fn takes_as_wake_up(&mut self, sample: &Sample<'_>) -> bool {
        let Some((woken, change)) = sample.wake_up() else {
            return false;
        };
        self.change(sample.time, woken, change);
        true
    }

    /// Takes the samples in `bytes`, which come from the ring of `cpu`, and skips all other records.
    pub fn samples_in(&mut self, bytes: &[u8], cpu: u32, decoder: &mut Decoder) {
        let has_usual_heads = decoder.has_usual_heads();
        let mut records = raw_records(bytes).peekable();
        while let Some(raw) = records.find(RawRecord::is_sample) {
            let mut sample = Sample::default();
            if decoder.read_sample(raw, cpu, &mut sample).is_err() {
                self.malformed();
                continue;
            }
            if self.takes_as_wake_up(&sample) {
                continue;
            }
            self.advance_to(sample.time);
            let passes = self.queue.lets_pass(&sample);
            match passes {
                true => self.counter.count(&sample),
                false => self.queue.push_sample(&sample),
            }
            let Some(pattern) =
                FlatPattern::of(raw).filter(|_| has_usual_heads && sample.is_flat())
            else {
                continue;
            };
            // The next samples mostly differ only in their addresses and times, and are not decoded.
            let limit = if passes { self.queue.horizon } else { u64::MAX };
            let alike = std::iter::from_fn(|| {
                let (address, time) = pattern.address_and_time(*records.peek()?)?;
                (time < limit).then(|| {
                    self.latest = self.latest.max(time);
                    records.next();
                    (address, time)
                })
            });
            match passes {
                true => self.counter.count_alike(sample.mode, alike),
                false => alike.for_each(|(ip, time)| {
                    self.queue.push_sample(&Sample { ip, time, ..sample });
                }),
            }
        }
    }

    /// Takes a `change` of `thread` or of its process.
    pub fn change(&mut self, time: u64, thread: ThreadId, change: Change) {
        self.advance_to(time);
        self.counter.attributor.labeler.foresee(thread, &change);
        self.queue.push_change(WaitingChange {
            time,
            thread,
            change,
        });
    }

    /// Passes a new cgroup on to the [reader](Config::cgroups).
    pub fn announce_cgroup(&mut self, id: u64, path: &[u8]) {
        self.counter.attributor.labeler.announce_cgroup(id, path);
    }

    /// Notes a record that cannot be read. It may have been a sample.
    pub fn malformed(&mut self) {
        self.counter.note_unreadable();
    }

    /// Notes that the kernel has throttled a source with `role`.
    pub fn throttled(&mut self, role: Role) {
        self.counter.note_throttling(role);
    }

    /// Says that it is `time` now, though no record may show it.
    #[inline]
    pub fn advance_to(&mut self, time: u64) {
        self.latest = self.latest.max(time);
    }

    /// The time of the newest record so far.
    pub fn latest(&self) -> u64 {
        self.latest
    }

    /// Says that all changes up to `horizon` have been given. Until [`settle`](Self::settle), older
    /// samples of the other processes need not wait, which spares copying their stacks.
    pub fn has_all_changes(&mut self, horizon: u64) {
        if !self.counter.needs_samples_in_order() {
            self.queue.set_horizon(horizon);
        }
    }

    /// Counts what is waiting, up to `horizon`: no older record may be left in any ring.
    pub fn settle(&mut self, horizon: u64) {
        self.settled = horizon;
        self.queue.release(horizon, |item| match item {
            Item::Sample(sample) => self.counter.count(sample),
            Item::Change(due) => self.counter.apply(due.time, due.thread, due.change),
        });
        (self.counter.tracer.iter_mut()).for_each(|tracer| tracer.settle(horizon));
        self.counter.expect_newer_code();
        self.counter.reads().settle(horizon);
    }

    /// Whether a change has yet to be settled.
    pub fn has_waiting_changes(&self) -> bool {
        self.queue.has_changes()
    }

    /// Takes the reads of interpreters' threads, before the samples that they stand for.
    pub fn reads(&mut self) -> &mut Reads {
        self.counter.reads()
    }

    /// What has been counted since the last call.
    pub fn take_batch(&mut self) -> Batch {
        self.counter.take_batch(self.settled)
    }

    /// The processes that have not exited, as far as has been settled.
    pub fn processes(&self) -> Vec<u32> {
        self.counter.attributor.tasks.living().collect()
    }

    /// The number of samples with `role` so far, including those that a second source repeated.
    pub fn taken(&self, role: Role) -> u64 {
        self.counter.taken.of(role)
    }

    pub fn sampled(&self, event: EventId) -> Sampled {
        self.counter.sampled[event.0 as usize]
    }

    /// The number of living threads, as far as has been settled.
    pub fn threads(&self) -> usize {
        self.counter.attributor.tasks.threads().count()
    }

    /// Ends a session. The counts that each event has `missed` in it go to `[not sampled]`.
    pub fn count_missed(&mut self, missed: &[Missed]) {
        self.counter.count_missed(self.latest, missed);
    }

    /// Adds `counts` of `event` to `[not sampled]`, for a `process` that cannot be sampled.
    pub fn count_escaped(&mut self, process: &Escaped, event: EventId, counts: u64) {
        (self.counter).count_escaped(self.latest, process, event, counts);
    }

    /// Says which `sources` also sample processes that are not recorded, of which no record has told.
    pub fn expect_strangers(&mut self, mut sources: Vec<u64>) {
        sources.sort_unstable();
        self.counter.attributor.sources_with_strangers = sources;
    }

    /// Says whether the tasks that end from now on leave unfinished periods behind, and so get a part
    /// of what is [missed](Self::count_missed).
    pub fn set_tasks_miss_periods(&mut self, do_miss: bool) {
        self.counter.tasks_miss_periods = do_miss;
    }

    /// Says that [sources may overlap](Config::sources_overlap) from now on.
    pub fn expect_overlap(&mut self) {
        self.counter.attributor.sources_overlap = true;
    }

    /// Gives later samples their slices of a run that began at `origin`, as for a new session.
    pub fn move_origin(&mut self, origin: Origin) {
        self.counter.origin = Some(origin);
        (self.counter.tracer.iter_mut()).for_each(|tracer| tracer.move_origin(origin));
    }

    /// Has so many other threads help to unwind copied stacks from now on. Their number never falls.
    pub fn unwind_on(&mut self, threads: usize) {
        self.counter.unwind_on(threads);
    }

    /// Lets the threads' clocks run, and traced calls count, during `span`. Each of its bounds is
    /// `u64::MAX` while unknown.
    pub fn run_clocks(&mut self, span: Range<u64>) {
        self.counter.run_clocks(span);
    }

    /// The threads that should be read from `/proc` now, for the sake of their clocks. What is found
    /// goes to [`change`](Self::change).
    pub fn inspections(&mut self) -> Inspections {
        self.counter.inspections(self.settled)
    }

    /// The descriptors of traced calls that should be read from `/proc` now. Each must come back as
    /// a [`Change::SeenDescriptor`], for which its calls wait. `None` if no descriptor has come into
    /// use, not even for a moment.
    pub fn unread_descriptors(&mut self) -> Option<Vec<(ThreadId, u32)>> {
        self.counter.tracer.as_mut()?.take_unread_descriptors()
    }

    /// What the probes in traced functions have met, as far as has been settled.
    pub fn probe_totals(&self) -> Option<&ProbeTotals> {
        Some(&self.counter.tracer.as_ref()?.totals)
    }

    /// What the threads' clocks have seen of the scheduler, as far as has been settled.
    pub fn traffic(&self) -> Traffic {
        self.counter.traffic()
    }
}
