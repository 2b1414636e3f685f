//! Sends each kind of record where it belongs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use decode::{Aggregator, Change, Config, Mapped, Record, Role, SampledKernel, ThreadId};
use perf::Stacks;
use unwind::Code;

use crate::escapes::Escapes;
use crate::images::{Images, OpenFiles};
use crate::interpreters::SharedInterpreters;
use crate::jit::JitDetector;
use crate::messages::CodeUpdates;
use crate::mutex::lock;
use crate::runtime_files::RuntimeFiles;
use crate::setup::Setup;
use crate::throttling::Throttling;
use crate::wall_clock::LiveNames;
use crate::{MappingListener, Plan, RingSource, RunningProcess};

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
    pub aggregator: Aggregator,
    pub images: Images,
    runtimes: RuntimeFiles,
    jit: JitDetector,
    /// `None` if the records are not of living processes.
    pub interpreters: Option<SharedInterpreters>,
    throttling: Throttling,
    listener: Option<MappingListener>,
    pub updates: CodeUpdates,
    pub escapes: Option<Escapes>,
    /// How many entries and returns of traced calls the kernel has dropped.
    pub lost_calls: u64,
    /// How many threads and processes have been forked.
    pub forks: u64,
    /// Those of them that began while tasks were sampled by their own events.
    pub forks_with_own_events: u64,
    tasks_have_own_events: bool,
    /// Whether any process has been seen with a program. A command has none before its exec.
    pub has_mappings: bool,
    has_generated_code: bool,
    pub progress: Arc<Progress>,
}

impl Intake {
    pub fn new(
        plan: &Plan,
        setup: &Setup,
        source: &dyn RingSource,
        interpreters: Option<SharedInterpreters>,
    ) -> Self {
        let system = rustix::system::uname();
        let sampled = setup.events.iter().map(|e| e.choice.event.clone());
        let config = Config {
            events: sampled.chain(setup.call_events.clone()).collect(),
            tracing: (setup.trace.as_ref()).map(|trace| trace.for_decoding(&setup.scope)),
            separate_thread: plan.separate_thread,
            separate_cpu: plan.separate_cpu,
            sources_overlap: source.may_overlap(),
            attached: source.attached(),
            origin: Some(setup.origin),
            omits_callers: matches!(setup.stacks, Stacks::Innermost { .. }),
            kernel: SampledKernel {
                machine: system.machine().to_string_lossy().into(),
                release: system.release().to_string_lossy().into(),
                chain_limit: source.chain_limit(),
            },
            cgroups: source.cgroup_reader(),
            waits: (source.is_live()).then(|| Box::<LiveNames>::default() as _),
            names_idle_task: host::is_in_first_namespace("pid"),
        };
        let files = OpenFiles::new(setup.stacks);
        Self {
            aggregator: Aggregator::new(config),
            images: Images::new(files, setup.features),
            runtimes: RuntimeFiles::default(),
            jit: JitDetector::new(setup.features.monotonic_clock),
            interpreters,
            throttling: Throttling::default(),
            listener: plan.mapping_listener.clone(),
            updates: CodeUpdates::default(),
            escapes: (!setup.scope.is_per_cpu()).then(Escapes::default),
            lost_calls: 0,
            forks: 0,
            forks_with_own_events: 0,
            tasks_have_own_events: true,
            has_mappings: false,
            has_generated_code: false,
            progress: Arc::default(),
        }
    }

    /// A task misses no period while sampling is paused, or while whole CPUs are sampled.
    pub fn set_tasks_have_own_events(&mut self, have: bool) {
        self.tasks_have_own_events = have;
        self.aggregator
            .set_tasks_miss_periods(have && self.escapes.is_some());
    }

    /// Takes any record, though a ring's samples are counted faster by [`Aggregator::samples_in`].
    pub fn take(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.aggregator.sample(&sample),
            Record::Mapped { time, mapped } => {
                let code = self.images.newly_mapped(&mapped, time);
                self.mapped(time, &mapped, code);
            }
            Record::Change {
                time,
                thread,
                change,
            } => self.change(time, thread, change),
            Record::Cgroup { id, path } => self.aggregator.announce_cgroup(id, path),
            Record::Lost {
                role: Role::Calls,
                count,
            } => self.lost_calls += count,
            Record::Lost { role, .. } if role.samples_switches() || role == Role::CallStacks => {}
            Record::Lost { count, .. } | Record::LostSamples(count) => {
                self.progress.lost.fetch_add(count, Ordering::Relaxed);
            }
            Record::Throttled {
                time,
                pid,
                source,
                role,
            } => {
                if self.throttling.misses_work(source, pid, time) {
                    self.aggregator.throttled(role);
                }
            }
            Record::KernelSymbol(symbol) => self.updates.kernel_symbols.push(symbol),
            Record::StraySample | Record::Malformed => self.aggregator.malformed(),
            Record::KernelMapped(_) | Record::DeferredChain { .. } | Record::Other => {}
        }
    }

    fn change(&mut self, time: u64, thread: ThreadId, change: Change) {
        if let (
            Some(interpreters),
            Change::Fork { .. } | Change::Exec { .. } | Change::Name { .. } | Change::Exit,
        ) = (&self.interpreters, &change)
        {
            lock(interpreters).change(time, thread, &change);
        }
        if let Change::Fork { .. } = change {
            self.forks += 1;
            self.forks_with_own_events += u64::from(self.tasks_have_own_events);
        }
        match change {
            Change::Fork { parent } if parent.pid != thread.pid => {
                self.images.note_parent(thread.pid, parent.pid);
                self.jit.forget(thread.pid, time);
            }
            Change::Exec { .. } => self.jit.forget(thread.pid, time),
            Change::Exit if thread.is_main() => {
                self.jit.forget(thread.pid, time);
                self.escapes
                    .iter_mut()
                    .for_each(|escapes| escapes.note_exit(thread.pid, time));
            }
            _ => {}
        }
        self.aggregator.change(time, thread, change);
    }

    fn mapped(&mut self, time: u64, mapped: &Mapped<'_>, code: Arc<Code>) {
        self.has_mappings = true;
        if let Some((listener, image)) = self.listener.as_ref().zip(code.image()) {
            listener.0(mapped.pid, &image.path);
        }
        let runtime = self.runtimes.find(mapped, &code);
        (self.jit).notice(mapped, &code, runtime.as_ref(), time, &mut self.updates.jit);
        if let Some((interpreters, runtime)) = self.interpreters.as_ref().zip(runtime) {
            lock(interpreters).mapped(time, mapped.pid, runtime);
        }
        let may_be_copy = code.image().is_none() && mapped.is_compilers();
        self.has_generated_code |= may_be_copy;
        let copies = may_be_copy.then(|| self.images.copies_in(mapped));
        let process = ThreadId::main(mapped.pid);
        for mapping in std::iter::once(mapped.with_code(code)).chain(copies.unwrap_or_default()) {
            self.aggregator.change(time, process, Change::Map(mapping));
        }
    }

    /// Whether samples may have frames that only their process's memory explains.
    pub fn has_runtimes(&self) -> bool {
        let mut interpreters = self.interpreters.iter();
        self.has_generated_code || interpreters.any(|all| !lock(all).are_absent())
    }

    /// Must be called between the changes of a pass and its samples.
    pub fn update_interpreters(&mut self) {
        if let Some(interpreters) = &self.interpreters {
            let now = self.aggregator.latest();
            lock(interpreters).update(now, self.aggregator.reads());
        }
    }

    /// Replaces what is known of `process`, from `time` on, with what was read from `/proc`.
    pub fn running(&mut self, process: &RunningProcess, time: u64) {
        let app = process
            .program()
            .map(|mapped| self.images.already_mapped(&mapped));
        let pid = process.pid;
        let threads = process.threads.iter().map(|&(tid, _)| tid).collect();
        (self.aggregator).change(time, ThreadId::main(pid), Change::Running { threads, app });
        for (tid, name) in &process.threads {
            (self.aggregator).change(time, ThreadId::new(pid, *tid), Change::name(name.as_str()));
        }
        for mapped in process.mappings() {
            let code = self.images.already_mapped(&mapped);
            self.mapped(time, &mapped, code);
        }
    }
}
