//! Attaches the labels of every count: its thread's name, its process, its cgroup and its state.
//!
//! A new label is a line in [`Labeler::labels`]. Its value comes from the [`Circumstances`] of a
//! sample or of a tick, or from what [`Labeler::apply`] has kept of earlier changes.

use std::collections::{HashSet, VecDeque};
use std::num::NonZeroU64;
use std::sync::Arc;

use profile::{EventId, LabelKey, Labels, LabelsId, Profile, State};

use crate::HashMap;
use crate::change::{Change, ThreadId};
use crate::sample::Sample;
use crate::tasks::KEPT_AFTER_EXIT;

/// Finds the paths of cgroups.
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

    /// Whether the samples of the process `pid` count, now that they are labelled `cgroup`. Samples
    /// that do not count are left out of the books too.
    fn admits(&mut self, _pid: u32, _cgroup: &str) -> bool {
        true
    }
}

/// What a sample or a tick itself tells about its labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Circumstances {
    pub thread: ThreadId,
    cgroup_id: Option<NonZeroU64>,
    state: Option<State>,
}

impl Circumstances {
    #[inline]
    pub fn of_sample(sample: &Sample<'_>) -> Self {
        Self {
            thread: sample.thread(),
            cgroup_id: sample.cgroup,
            state: None,
        }
    }

    pub fn of_thread(thread: ThreadId) -> Self {
        Self {
            thread,
            cgroup_id: None,
            state: None,
        }
    }

    pub fn of_ticks(thread: ThreadId, state: State) -> Self {
        Self {
            thread,
            cgroup_id: None,
            state: Some(state),
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Thread {
    name: Option<Arc<str>>,
    cgroup: Option<Arc<str>>,
    exited: Option<u64>,
}

/// The labels that a thread's last count of one event got.
#[derive(Clone, Copy, Debug)]
struct LastLabels {
    circumstances: Circumstances,
    /// `None` if that count was left out.
    id: Option<LabelsId>,
}

#[derive(Debug)]
pub(crate) struct Labeler {
    threads: HashMap<u32, Thread>,
    /// The time and the id of each thread that has exited, oldest first.
    exits: VecDeque<(u64, u32)>,
    reader: Option<Box<dyn CgroupReader>>,
    /// The cgroups that processes were found in during this batch. No record tells of a move to
    /// another cgroup, so they are not trusted for longer.
    cgroups_read: HashMap<u32, Option<Arc<str>>>,
    /// The processes whose exit is waiting in the queue. Looking for the cgroup of each in vain
    /// would be a sixth of the work for short processes.
    ending: HashSet<u32, foldhash::fast::RandomState>,
    /// By event and thread id, for this batch.
    last_labels: Vec<HashMap<u32, LastLabels>>,
}

impl Labeler {
    pub fn new(events: usize, reader: Option<Box<dyn CgroupReader>>) -> Self {
        Self {
            threads: HashMap::default(),
            exits: VecDeque::new(),
            reader,
            cgroups_read: HashMap::default(),
            ending: HashSet::default(),
            last_labels: vec![HashMap::default(); events],
        }
    }

    /// The labels of a count, or `None` if its cgroup is left out of the recording.
    pub fn labels(&mut self, circumstances: Circumstances) -> Option<Labels> {
        let thread = circumstances.thread;
        let or_unknown = |value: Option<Arc<str>>| value.unwrap_or_else(|| Labels::UNKNOWN.into());
        let mut labels = Labels::default().with(LabelKey::Thread, or_unknown(self.name_of(thread)));
        let cgroup = self.update_cgroup(thread, circumstances.cgroup_id);
        if let Some(reader) = &mut self.reader {
            let cgroup = Some(or_unknown(cgroup)).filter(|path| reader.admits(thread.pid, path))?;
            labels = labels.with(LabelKey::Cgroup, cgroup);
        }
        labels = match thread.pid {
            Sample::NO_ID => labels.with(LabelKey::Pid, Labels::UNKNOWN),
            pid => labels.with(LabelKey::Pid, pid.to_string()),
        };
        if let Some(state) = circumstances.state {
            labels = labels.with(LabelKey::State, state.name());
        }
        Some(labels)
    }

    /// Whether the counts of `thread` are wanted, going by its cgroup.
    pub fn admits(&mut self, thread: ThreadId) -> bool {
        let circumstances = Circumstances::of_ticks(thread, State::Blocked);
        self.labels(circumstances).is_some()
    }

    /// Adds the labels of a count to the batch's `profile` of `event`. `None` if the count is left
    /// out.
    pub fn add_to(
        &mut self,
        profile: &mut Profile,
        event: EventId,
        circumstances: Circumstances,
    ) -> Option<LabelsId> {
        let (event, tid) = (event.0 as usize, circumstances.thread.tid);
        match self.last_labels[event].get(&tid) {
            Some(last) if last.circumstances == circumstances => last.id,
            _ => {
                let id = (self.labels(circumstances)).map(|labels| profile.add_labels(&labels));
                self.last_labels[event].insert(tid, LastLabels { circumstances, id });
                id
            }
        }
    }

    pub fn start_batch(&mut self) {
        self.cgroups_read.clear();
        self.last_labels.fill_with(HashMap::default);
    }

    pub fn announce_cgroup(&mut self, id: u64, path: &[u8]) {
        if let Some(reader) = &mut self.reader {
            reader.announce(id, path);
        }
    }

    /// Takes note of a change that is yet to be applied.
    pub fn foresee(&mut self, thread: ThreadId, change: &Change) {
        if matches!(change, Change::Exit) && thread.is_main() {
            self.ending.insert(thread.pid);
        }
    }

    /// Takes any change. The threads that end with it go to [`exit`](Self::exit).
    pub fn apply(&mut self, thread: ThreadId, change: &Change) {
        match change {
            Change::Exec { name: Some(name) } | Change::Name { name, .. } => {
                self.rename(thread, name.clone());
            }
            &Change::Fork { parent } => self.inherit(thread, parent),
            _ => return,
        }
        for of_event in &mut self.last_labels {
            of_event.remove(&thread.tid);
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

    pub fn name_of(&self, thread: ThreadId) -> Option<Arc<str>> {
        self.threads.get(&thread.tid)?.name.clone()
    }

    fn rename(&mut self, thread: ThreadId, name: Arc<str>) {
        let known = self.threads.entry(thread.tid).or_default();
        (known.name, known.exited) = (Some(name), None);
        // An exec gives a name too, and a service manager moves its child just before that.
        if thread.is_main() {
            self.cgroups_read.remove(&thread.pid);
        }
        self.update_cgroup(thread, None);
    }

    fn inherit(&mut self, thread: ThreadId, parent: ThreadId) {
        let child = Thread {
            cgroup: self.update_cgroup(parent, None),
            name: self.name_of(parent),
            exited: None,
        };
        self.threads.insert(thread.tid, child);
        if thread.pid != parent.pid {
            self.cgroups_read.remove(&thread.pid);
        }
    }

    /// The cgroup with the `id` from a sample, or else the one that the thread's process is in. A
    /// process that has gone keeps the cgroup that it was last seen in, or that it inherited.
    fn update_cgroup(&mut self, thread: ThreadId, id: Option<NonZeroU64>) -> Option<Arc<str>> {
        let (ThreadId { pid, tid }, reader) = (thread, self.reader.as_mut()?);
        let carried = id.and_then(|id| reader.with_id(id.get(), pid));
        let known = self.threads.get(&tid).and_then(|t| t.cgroup.as_ref());
        let read = || {
            if known.is_some() && self.ending.contains(&pid) {
                return None;
            }
            let now = reader.of_process(pid)?;
            (known.is_none_or(|known| *known == now) || reader.confirms_move(pid, &now))
                .then_some(now)
        };
        let found = carried.or_else(|| self.cgroups_read.entry(pid).or_insert_with(read).clone());
        let Some(thread) = self.threads.get_mut(&tid) else {
            return found;
        };
        thread.cgroup = found.or(thread.cgroup.take());
        thread.cgroup.clone()
    }
}
