//! Sends each kind of record where it belongs.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use decode::{Change, CountingOptions, Mapped, Record, Recorder, ThreadChange};
use perf::Stacks;
use unwind::Code;

use crate::images::Images;
use crate::jit::JitDetector;
use crate::messages::CodeUpdates;
use crate::setup::Setup;
use crate::{ImageReaders, MappingListener, Plan, RingSource, RunningProcess};

/// How a recording is going.
#[derive(Debug, Default)]
pub struct Progress {
    pub(crate) samples: AtomicU64,
    pub(crate) lost: AtomicU64,
}

impl Progress {
    pub fn samples(&self) -> u64 {
        self.samples.load(Ordering::Relaxed)
    }

    pub fn lost(&self) -> u64 {
        self.lost.load(Ordering::Relaxed)
    }
}

pub(crate) struct Intake {
    pub recorder: Recorder,
    pub images: Images,
    jit: JitDetector,
    listener: Option<MappingListener>,
    pub updates: CodeUpdates,
    /// Whether a process has been forked.
    pub saw_child: bool,
    /// How many threads and processes have been forked.
    pub forks: u64,
    pub progress: Arc<Progress>,
}

impl Intake {
    pub fn new(plan: &Plan, setup: &Setup, source: &dyn RingSource) -> Self {
        let options = CountingOptions {
            separate_thread: plan.separate_thread,
            separate_cpu: plan.separate_cpu,
            sources_overlap: source.may_overlap(),
            chain_limit: source.chain_limit(),
        };
        let events = Vec::from_iter(setup.events.iter().map(|e| e.choice.event.clone()));
        let mut recorder = Recorder::new(events, sources_of(setup, source), options);
        for (event, sampled) in setup.events.iter().enumerate() {
            recorder.set_period(event, sampled.period);
        }
        recorder.set_origin(setup.origin);
        let system = rustix::system::uname();
        let [machine, release] = [system.machine(), system.release()].map(CStr::to_string_lossy);
        recorder.set_kernel(&machine, &release);
        if let Some(reader) = source.cgroup_reader() {
            recorder.set_cgroups(reader);
        }
        if setup.is_wall_clock {
            recorder.count_wall_clock(setup.events[0].period);
        }
        // Elsewhere, all tasks of outer pid namespaces have the idle task's id too.
        if host::is_in_first_namespace("pid") {
            recorder.thread_change(0, 0, 0, ThreadChange::Named("swapper".into()));
        }
        let files = ImageReaders::new(setup.is_wall_clock || setup.stacks != Stacks::None);
        Self {
            recorder,
            images: Images::new(files, setup.has_monotonic_times()),
            jit: JitDetector::default(),
            listener: plan.mapping_listener.clone(),
            updates: CodeUpdates::default(),
            saw_child: false,
            forks: 0,
            progress: Arc::default(),
        }
    }

    /// Takes any record, though a ring's samples are counted faster by [`Recorder::samples_in`].
    pub fn take(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.recorder.sample(&sample),
            Record::Mapped { time, mapped } => {
                let code = self.images.newly_mapped(&mapped, time);
                self.mapped(time, &mapped, code);
            }
            Record::Change { time, change } => {
                self.forks += u64::from(matches!(change, Change::Fork { .. }));
                match change {
                    Change::Fork { pid, parent, .. } if pid != parent => {
                        self.saw_child = true;
                        self.images.note_parent(pid, parent);
                        self.jit.forget(pid, time);
                    }
                    Change::Exec { pid } => self.jit.forget(pid, time),
                    Change::Exit { pid, tid } if pid == tid => self.jit.forget(pid, time),
                    _ => {}
                }
                self.recorder.change(time, change);
            }
            Record::Lost(records) => drop(self.progress.lost.fetch_add(records, Ordering::Relaxed)),
            Record::Throttled { source } => self.recorder.throttled(source),
            Record::KernelSymbol(symbol) => self.updates.kernel_symbols.push(symbol),
            Record::Malformed => self.recorder.malformed(),
            Record::Other => {}
        }
    }

    fn mapped(&mut self, time: u64, mapped: &Mapped<'_>, code: Arc<Code>) {
        if let Some((listener, image)) = self.listener.as_ref().zip(code.image()) {
            listener.0(mapped.pid, &image.path);
        }
        self.jit.notice(mapped, &code, time, &mut self.updates.jit);
        let may_be_copy = code.image().is_none() && mapped.is_compilers();
        let copies = may_be_copy.then(|| self.images.copies_in(mapped));
        let pid = mapped.pid;
        for mapping in std::iter::once(mapped.of(code)).chain(copies.unwrap_or_default()) {
            self.recorder.change(time, Change::Map { pid, mapping });
        }
    }

    /// Replaces what is known of `process`, from `time` on, with what was read from `/proc`.
    pub fn running(&mut self, process: &RunningProcess, time: u64) {
        let app = process
            .program()
            .map(|mapped| self.images.already_mapped(&mapped));
        let pid = process.pid;
        let threads = process.threads.iter().map(|&(tid, _)| tid).collect();
        self.recorder
            .change(time, Change::Running { pid, threads, app });
        for (tid, name) in &process.threads {
            let change = ThreadChange::Named(name.as_str().into());
            self.recorder.thread_change(time, pid, *tid, change);
        }
        for mapped in process.mappings() {
            let code = self.images.already_mapped(&mapped);
            self.mapped(time, &mapped, code);
        }
    }
}

/// The ids that the samples of the events of `setup` carry, each with its event.
pub(crate) fn sources_of(setup: &Setup, source: &dyn RingSource) -> Vec<(u64, usize)> {
    let sources = source.sources().into_iter();
    let ours = sources.filter(|source| setup.is_wall_clock || source.event < setup.events.len());
    ours.map(|source| (source.id, source.event)).collect()
}
