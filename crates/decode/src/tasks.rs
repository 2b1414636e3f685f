//! The processes being recorded, as of the latest change applied.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use profile::ImageKind;
use unwind::{AddressSpace, Code, Mapping};

use crate::HashMap;
use crate::change::{Change, ThreadId};
use crate::maps::vsyscall_page;

/// Nanoseconds for which a process is remembered after its exit record. The kernel still has
/// its memory to free then, and is sampled doing so.
pub(crate) const KEPT_AFTER_EXIT: u64 = 250_000_000;
/// An exec maps at most its stack, the program and the loader, in a few pieces, before the vDSO.
const MAPPINGS_OF_AN_EXEC: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) enum App {
    /// A kernel thread.
    #[default]
    Kernel,
    /// Between an exec and the mapping of its program.
    Loading,
    Program(Arc<Code>),
}

#[derive(Debug, Default)]
pub(crate) struct Process {
    pub space: AddressSpace,
    pub app: App,
    /// The end of the highest mapping, or 0.
    top: u64,
    threads: BTreeSet<u32>,
    exited: Option<u64>,
    /// The mappings since a new name, while that name may still turn out to come from an exec.
    since_rename: Option<Vec<Mapping>>,
}

impl Process {
    fn after_exec(pid: u32) -> Self {
        let mut space = AddressSpace::default();
        space.insert(vsyscall_page(pid));
        Self {
            space,
            app: App::Loading,
            threads: [pid].into(),
            ..Self::default()
        }
    }

    /// A process of 64 bits has at least its vDSO above 4 GiB.
    #[inline]
    pub fn is_32_bit(&self) -> bool {
        (1..=1 << 32).contains(&self.top)
    }

    fn map(&mut self, pid: u32, mapping: Mapping) {
        if let Some(mut since) = self.since_rename.take() {
            if mapping.code.is(&ImageKind::Vdso) {
                *self = Self::after_exec(pid);
                since.into_iter().for_each(|mapping| self.map(pid, mapping));
            } else if since.len() < MAPPINGS_OF_AN_EXEC {
                since.push(mapping.clone());
                self.since_rename = Some(since);
            }
        }
        // The kernel maps the program before its loader.
        if matches!(self.app, App::Loading) && mapping.code.is(&ImageKind::File) {
            self.app = App::Program(mapping.code.clone());
        }
        self.top = self.top.max(mapping.end.0);
        self.space.insert(mapping);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tasks {
    processes: HashMap<u32, Process>,
    /// The time and the pid of each exit, oldest first.
    exits: VecDeque<(u64, u32)>,
}

impl Tasks {
    #[inline]
    pub fn process(&self, pid: u32) -> Option<&Process> {
        self.processes.get(&pid)
    }

    /// The threads that end if `change` is applied. Only an exit is a record of that itself.
    pub fn threads_ended_by(&self, thread: ThreadId, change: &Change) -> Vec<u32> {
        let survivors = match change {
            Change::Exit => return vec![thread.tid],
            Change::Running { threads, .. } => &threads[..],
            Change::Exec { .. } => &[thread.pid],
            Change::Gone => &[],
            _ => return Vec::new(),
        };
        let known = self.process(thread.pid).into_iter();
        let threads = known.flat_map(|process| &process.threads).copied();
        threads.filter(|tid| !survivors.contains(tid)).collect()
    }

    pub fn is_living(&self, pid: u32) -> bool {
        self.process(pid)
            .is_some_and(|process| process.exited.is_none())
    }

    /// The threads of all living processes.
    pub fn threads(&self) -> impl Iterator<Item = ThreadId> {
        let living = self.processes.iter().filter(|(_, p)| p.exited.is_none());
        living.flat_map(|(&pid, p)| p.threads.iter().map(move |&tid| ThreadId::new(pid, tid)))
    }

    pub fn living(&self) -> impl Iterator<Item = u32> {
        let living = self.processes.iter().filter(|(_, p)| p.exited.is_none());
        living.map(|(&pid, _)| pid)
    }

    pub fn apply(&mut self, time: u64, thread: ThreadId, change: Change) {
        let ThreadId { pid, tid } = thread;
        self.forget_exited_before(time.saturating_sub(KEPT_AFTER_EXIT));
        match change {
            // Every task outside our pid namespace has pid 0, so none can be followed.
            _ if pid == 0 => {}
            Change::Running { threads, app } => {
                let (app, threads) = (app.map_or(App::Kernel, App::Program), threads.into_iter());
                let process = Process {
                    app,
                    threads: threads.collect(),
                    ..Process::default()
                };
                self.processes.insert(pid, process);
            }
            Change::Fork { parent } if pid == parent.pid => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.threads.insert(tid);
                    process.exited = None;
                }
            }
            Change::Fork { parent } => {
                let parent = self
                    .process(parent.pid)
                    .map(|p| (p.space.clone(), p.app.clone(), p.top));
                let (space, app, top) = parent.unwrap_or_default();
                let child = Process {
                    space,
                    app,
                    top,
                    threads: [tid].into(),
                    ..Process::default()
                };
                self.processes.insert(pid, child);
            }
            Change::Exec { .. } => {
                self.processes.insert(pid, Process::after_exec(pid));
            }
            Change::Name {
                may_be_exec: true, ..
            } => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.since_rename = Some(Vec::new());
                }
            }
            Change::Map(mapping) => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.map(pid, mapping);
                }
            }
            Change::Exit => {
                if let Some(process) = self.processes.get_mut(&pid)
                    && process.threads.remove(&tid)
                    && process.threads.is_empty()
                {
                    self.apply(time, thread, Change::Gone);
                }
            }
            Change::Gone => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.exited = Some(time);
                    self.exits.push_back((time, pid));
                }
            }
            _ => {}
        }
    }

    fn forget_exited_before(&mut self, time: u64) {
        while let Some((exited, pid)) = self.exits.pop_front_if(|(exited, _)| *exited < time) {
            // The pid may belong to a new process by now.
            if self
                .process(pid)
                .is_some_and(|process| process.exited == Some(exited))
            {
                self.processes.remove(&pid);
            }
        }
    }
}
