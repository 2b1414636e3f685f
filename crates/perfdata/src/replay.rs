//! Gives perf's records to the recorder, as if they came from the kernel.

use std::collections::HashSet;

use decode::{Batch, Change, CountingOptions, Origin, Recorder, ThreadChange};
use perf_event_open_sys::bindings as sys;
use profile::Event;

use crate::Separation;
use crate::binaries::Binaries;
use crate::cgroups::RecordedCgroups;
use crate::error::{Error, Result};
use crate::format::{Decoded, PerfFile};

/// A batch grows with its samples, whose slices merge only once they are in the profile.
const SAMPLES_IN_A_BATCH: usize = 1 << 17;

/// A recorder that notes what all samples of the `events` tell. Each comes with its index in `file`.
pub fn recorder(
    file: &PerfFile,
    events: Vec<(u64, Event)>,
    separation: Separation,
    start: Origin,
    cgroups: RecordedCgroups,
) -> Result<Recorder> {
    let (sources, events): (Vec<_>, _) = events.into_iter().unzip();
    let all_have = |field| (sources.iter()).all(|&index| file.events()[index as usize].has(field));
    if separation.threads && !all_have(sys::PERF_SAMPLE_TID) {
        return Err(Error::NoThreads);
    }
    if separation.cpus && !all_have(sys::PERF_SAMPLE_CPU) {
        return Err(Error::NoCpus);
    }
    let options = CountingOptions {
        separate_thread: separation.threads,
        separate_cpu: separation.cpus,
        ..CountingOptions::default()
    };
    let mut recorder = Recorder::new(events, sources.iter().copied().zip(0..), options);
    if let Some(machine) = &file.header.architecture {
        let release = file.header.kernel_release.as_deref();
        recorder.set_kernel(machine, release.unwrap_or_default());
    }
    if all_have(sys::PERF_SAMPLE_TIME) {
        recorder.set_origin(start);
    }
    if all_have(sys::PERF_SAMPLE_CGROUP) {
        recorder.set_cgroups(Box::new(cgroups));
    }
    Ok(recorder)
}

pub struct Replay<'a> {
    recorder: Recorder,
    binaries: Binaries<'a>,
    /// The processes whose program has been, or is being, mapped.
    known: HashSet<u32>,
    /// Whether the kernel told an exec from a change of name.
    marks_execs: bool,
    samples_in_batch: usize,
    /// How many records the kernel dropped.
    pub lost: u64,
}

impl<'a> Replay<'a> {
    pub fn new(file: &PerfFile, recorder: Recorder, binaries: Binaries<'a>) -> Self {
        Self {
            recorder,
            binaries,
            known: HashSet::new(),
            marks_execs: file.events().iter().any(|event| event.marks_execs),
            samples_in_batch: 0,
            lost: 0,
        }
    }

    /// Takes the records in order of time.
    pub fn record(&mut self, time: u64, record: Decoded) {
        match record {
            Decoded::Sample(sample, details) => {
                self.samples_in_batch += 1;
                self.recorder.sample_with_details(&sample, details);
            }
            Decoded::StraySample => self.recorder.malformed(),
            Decoded::Comm {
                pid,
                tid,
                name,
                is_exec,
            } => {
                if is_exec {
                    self.exec(time, pid);
                } else if !self.marks_execs && time != 0 {
                    self.recorder.change(time, Change::Rename { pid });
                }
                let name = String::from_utf8_lossy(name).into();
                self.relabel(time, pid, tid, ThreadChange::Named(name));
            }
            Decoded::Fork {
                pid,
                tid,
                parent,
                creator,
                is_made_up,
            } => {
                if pid != parent && !is_made_up {
                    self.new_process(time, pid, tid, parent);
                }
                self.relabel(time, pid, tid, ThreadChange::Born { parent, creator });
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
            Decoded::Cgroup { .. } | Decoded::KernelMap(_) | Decoded::Other => {}
        }
        self.recorder.settle(u64::MAX);
    }

    pub fn has_full_batch(&self) -> bool {
        self.samples_in_batch >= SAMPLES_IN_A_BATCH
    }

    pub fn take_batch(&mut self) -> Batch {
        self.samples_in_batch = 0;
        self.recorder.take_batch()
    }

    /// Gives the idle task its name, which no record does.
    pub fn name_idle_task(&mut self) {
        (self.recorder).thread_change(0, 0, 0, ThreadChange::Named("swapper".into()));
    }

    fn relabel(&mut self, time: u64, pid: u32, tid: u32, change: ThreadChange) {
        // All tasks outside perf's pid namespace have the id 0, so none of their names applies.
        if tid != 0 {
            self.recorder.thread_change(time, pid, tid, change);
        }
    }

    fn new_process(&mut self, time: u64, pid: u32, tid: u32, parent: u32) {
        match self.known.contains(&parent) {
            true => self.known.insert(pid),
            false => self.known.remove(&pid),
        };
        (self.recorder).change(time, Change::Fork { pid, tid, parent });
    }

    fn exec(&mut self, time: u64, pid: u32) {
        self.known.insert(pid);
        self.recorder.change(time, Change::Exec { pid });
        self.recorder.settle(u64::MAX);
    }
}
