//! Gives perf's records to the recorder, as if they came from the kernel.

use std::collections::HashSet;

use profile::Event;
use record::{Batch, Change, CountingOptions, Recorder};

use crate::binaries::Binaries;
use crate::format::{Decoded, PerfFile};

pub struct Replay<'a> {
    recorder: Recorder,
    binaries: Binaries<'a>,
    /// The processes whose program has been, or is being, mapped.
    known: HashSet<u32>,
    /// Whether the kernel told an exec from a change of name.
    marks_execs: bool,
    /// How many records the kernel dropped.
    pub lost: u64,
}

impl<'a> Replay<'a> {
    /// Each of the `events` comes with its index in `file`.
    pub fn new(file: &PerfFile, events: Vec<(u64, Event)>, binaries: Binaries<'a>) -> Self {
        let (sources, events): (Vec<_>, _) = events.into_iter().unzip();
        let sources = sources.into_iter().zip(0..);
        Self {
            recorder: Recorder::new(events, sources, CountingOptions::default()),
            binaries,
            known: HashSet::new(),
            marks_execs: file.events().iter().any(|event| event.marks_execs),
            lost: 0,
        }
    }

    /// Takes the records in order of time.
    pub fn record(&mut self, time: u64, record: Decoded) {
        match record {
            Decoded::Sample { sample, period } => match period {
                Some(period) => self.recorder.sample_with_period(&sample, period),
                None => self.recorder.sample(&sample),
            },
            Decoded::StraySample => self.recorder.malformed(),
            Decoded::Exec { pid } => self.exec(time, pid),
            Decoded::Rename { pid } if !self.marks_execs && time != 0 => {
                self.recorder.change(time, Change::Rename { pid });
            }
            Decoded::NewProcess { pid, tid, parent } => {
                match self.known.contains(&parent) {
                    true => self.known.insert(pid),
                    false => self.known.remove(&pid),
                };
                self.recorder
                    .change(time, Change::Fork { pid, tid, parent });
            }
            Decoded::Map(mapped) => {
                let pid = mapped.pid;
                // Of a process that was running already, too, the first mapping is the program.
                if !self.known.contains(&pid) {
                    self.exec(time, pid);
                }
                let mapping = mapped.of(self.binaries.code(&mapped, time));
                self.recorder.change(time, Change::Map { pid, mapping });
            }
            Decoded::Lost(count) => self.lost = self.lost.saturating_add(count),
            Decoded::Throttled { event } => self.recorder.throttled(event as u64),
            Decoded::Rename { .. } | Decoded::KernelMap(_) | Decoded::Other => {}
        }
        self.recorder.settle(u64::MAX);
    }

    pub fn take_batch(&mut self) -> Batch {
        self.recorder.take_batch()
    }

    fn exec(&mut self, time: u64, pid: u32) {
        self.known.insert(pid);
        self.recorder.change(time, Change::Exec { pid });
        self.recorder.settle(u64::MAX);
    }
}
