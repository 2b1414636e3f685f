//! Whose a sample is: the name and the cgroup that its thread had at the time.

use std::collections::{HashSet, VecDeque};
use std::num::NonZeroU64;
use std::sync::Arc;

use profile::{LabelKey, Labels};

use crate::tasks::KEPT_AFTER_EXIT;
use crate::{Change, HashMap};

/// Finds the paths of cgroups. The owner of the [`Recorder`](crate::Recorder) implements it.
pub trait CgroupReader: std::fmt::Debug + Send + Sync {
    /// The cgroup that a process is in now, unless the process has gone.
    fn of_process(&mut self, pid: u32) -> Option<Arc<str>>;

    /// Whether to believe that a process has moved to `cgroup` from another.
    fn confirms_move(&mut self, _pid: u32, _cgroup: &str) -> bool {
        true
    }

    /// The cgroup whose `id` a sample of the process `pid` carries.
    fn with_id(&mut self, id: u64, pid: u32) -> Option<Arc<str>>;

    /// Takes the kernel's word of a new cgroup, which may be gone before its samples are counted.
    fn announce(&mut self, _id: u64, _path: &[u8]) {}

    /// Whether the samples of the process `pid` count, now that they are labelled `cgroup`. Those
    /// that do not are left out of the books too.
    fn admits(&mut self, _pid: u32, _cgroup: &str) -> bool {
        true
    }
}

#[derive(Clone, Debug)]
struct Thread {
    name: Option<Arc<str>>,
    cgroup: Option<Arc<str>>,
    exited: Option<u64>,
}

impl Thread {
    const UNKNOWN: Self = Self {
        name: None,
        cgroup: None,
        exited: None,
    };
}

#[derive(Debug, Default)]
pub(crate) struct Owners {
    threads: HashMap<u32, Thread>,
    /// The time and the id of each thread that has exited, oldest first.
    exits: VecDeque<(u64, u32)>,
    pub reader: Option<Box<dyn CgroupReader>>,
    /// The cgroups that processes were found in since [`read_anew`](Self::read_anew).
    read: HashMap<u32, Option<Arc<str>>>,
    /// The processes whose exit is waiting to be counted. Looking for each in vain would be a
    /// sixth of the work for short ones.
    ending: HashSet<u32, foldhash::fast::RandomState>,
}

impl Owners {
    /// Takes note of a change that is yet to be applied.
    pub fn foresee(&mut self, change: &Change) {
        if let Change::Exit { pid, tid } = *change
            && pid == tid
        {
            self.ending.insert(pid);
        }
    }

    /// The thread's labels, or `None` if its samples are left out. `cgroup_id` is from a sample.
    pub fn labels(&mut self, pid: u32, tid: u32, cgroup_id: Option<NonZeroU64>) -> Option<Labels> {
        let carried = cgroup_id.and_then(|id| self.reader.as_mut()?.with_id(id.get(), pid));
        let cgroup = self.update_cgroup(pid, tid, carried);
        let known = |name: Option<Arc<str>>| name.unwrap_or_else(|| Labels::UNKNOWN.into());
        let name = known(self.threads.get(&tid).and_then(|t| t.name.clone()));
        let labels = Labels::default().with(LabelKey::Thread, name);
        let Some(reader) = &mut self.reader else {
            return Some(labels);
        };
        let cgroup = known(cgroup);
        (reader.admits(pid, &cgroup)).then(|| labels.with(LabelKey::Cgroup, cgroup))
    }

    /// A process that has gone keeps the cgroup that it was last seen in, or that it inherited.
    fn update_cgroup(&mut self, pid: u32, tid: u32, carried: Option<Arc<str>>) -> Option<Arc<str>> {
        let reader = self.reader.as_mut()?;
        let known = self.threads.get(&tid).and_then(|t| t.cgroup.as_ref());
        let read = || {
            (known.is_none() || !self.ending.contains(&pid)).then_some(())?;
            let now = reader.of_process(pid)?;
            (known.is_none_or(|known| *known == now) || reader.confirms_move(pid, &now))
                .then_some(now)
        };
        let found = carried.or_else(|| self.read.entry(pid).or_insert_with(read).clone());
        let Some(thread) = self.threads.get_mut(&tid) else {
            return found;
        };
        thread.cgroup = found.or(thread.cgroup.take());
        thread.cgroup.clone()
    }

    pub fn name(&mut self, pid: u32, tid: u32, name: Arc<str>) {
        let thread = self.threads.entry(tid).or_insert(Thread::UNKNOWN);
        (thread.name, thread.exited) = (Some(name), None);
        // An exec gives a name too, and a service manager moves its child just before that.
        if pid == tid {
            self.read.remove(&pid);
        }
        self.update_cgroup(pid, tid, None);
    }

    pub fn inherit(&mut self, (pid, tid): (u32, u32), (parent, creator): (u32, u32)) {
        let child = Thread {
            cgroup: self.update_cgroup(parent, creator, None),
            name: self.threads.get(&creator).and_then(|t| t.name.clone()),
            exited: None,
        };
        self.threads.insert(tid, child);
        if pid != parent {
            self.read.remove(&pid);
        }
    }

    pub fn exit(&mut self, time: u64, tid: u32) {
        self.ending.remove(&tid);
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.exited = Some(time);
            self.exits.push_back((time, tid));
        }
        let long_ago = time.saturating_sub(KEPT_AFTER_EXIT);
        while let Some((exited, tid)) = self.exits.pop_front_if(|(exited, _)| *exited < long_ago) {
            // The id may belong to a new thread by now.
            if (self.threads.get(&tid)).is_some_and(|thread| thread.exited == Some(exited)) {
                self.threads.remove(&tid);
            }
        }
    }

    /// No record tells of a move to another cgroup, so what was read must not be trusted for long.
    pub fn read_anew(&mut self) {
        self.read.clear();
    }
}
