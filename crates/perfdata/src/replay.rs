//! Gives perf's records to the aggregator, as if they came from the kernel.

use std::collections::HashSet;

use decode::{Aggregator, Batch, Change, Config, Record, Sample, ThreadId};

use crate::binaries::Binaries;
use crate::deferred::DeferredChains;

/// A batch grows with its samples, whose slices merge only once they are in the profile.
const SAMPLES_IN_A_BATCH: usize = 1 << 17;

pub struct Replay<'a> {
    aggregator: Aggregator,
    binaries: Binaries<'a>,
    deferred: DeferredChains,
    /// The processes whose program has been, or is being, mapped.
    known: HashSet<u32>,
    samples_in_batch: usize,
    /// How many records the kernel dropped.
    pub lost: u64,
}

impl<'a> Replay<'a> {
    pub fn new(config: Config, binaries: Binaries<'a>, deferred: DeferredChains) -> Self {
        let mut aggregator = Aggregator::new(config);
        aggregator.has_all_changes(u64::MAX);
        Self {
            aggregator,
            binaries,
            deferred,
            known: HashSet::new(),
            samples_in_batch: 0,
            lost: 0,
        }
    }

    /// Takes the records in order of time.
    pub fn record(&mut self, record: Record) {
        match record {
            Record::Sample(sample) => {
                self.samples_in_batch += 1;
                let joined = self.deferred.joined(sample.chain);
                let chain = joined.as_deref().unwrap_or(sample.chain);
                self.aggregator.sample(&Sample { chain, ..sample });
            }
            Record::StraySample | Record::Malformed => self.aggregator.malformed(),
            Record::Change {
                time,
                thread,
                change,
            } => self.change(time, thread, change),
            Record::Mapped { time, mapped } => {
                let process = ThreadId::main(mapped.pid);
                // Of a process that was running already, too, the first mapping is the program.
                if !self.known.contains(&process.pid) {
                    self.change(time, process, Change::Exec { name: None });
                }
                let mapping = mapped.with_code(self.binaries.code(&mapped, time));
                self.change(time, process, Change::Map(mapping));
            }
            Record::Lost { count, .. } => self.lost = self.lost.saturating_add(count),
            Record::Throttled { role, .. } => self.aggregator.throttled(role),
            // The survey has taken these.
            Record::Cgroup { .. }
            | Record::KernelMapped(_)
            | Record::KernelSymbol(_)
            | Record::DeferredChain { .. } => {}
            // perf uses this record to repeat the losses that have been counted above.
            Record::LostSamples(_) => {}
            Record::Other => {}
        }
    }

    fn change(&mut self, time: u64, thread: ThreadId, change: Change) {
        match change {
            // perf does not list every thread, so a process may outlive all those that exit.
            Change::Exit | Change::SwitchedIn { .. } | Change::SwitchedOut { .. } => return,
            Change::Exec { .. } => _ = self.known.insert(thread.pid),
            Change::Fork { parent } if self.known.contains(&parent.pid) => {
                self.known.insert(thread.pid);
            }
            Change::Fork { .. } => _ = self.known.remove(&thread.pid),
            _ => {}
        }
        self.aggregator.change(time, thread, change);
        self.settle();
    }

    /// Counts all that waits, and lets the next samples be counted at once.
    fn settle(&mut self) {
        self.aggregator.settle(u64::MAX);
        self.aggregator.has_all_changes(u64::MAX);
    }

    pub fn has_full_batch(&self) -> bool {
        self.samples_in_batch >= SAMPLES_IN_A_BATCH
    }

    pub fn take_batch(&mut self) -> Batch {
        self.samples_in_batch = 0;
        self.settle();
        self.aggregator.take_batch()
    }
}
