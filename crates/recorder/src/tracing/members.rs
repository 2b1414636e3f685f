//! Which processes of a cgroup need events of their own for the probes.
//!
//! An event of the cgroup itself would make the probes trap in every process of the machine. So each
//! member is opened, unless it has inherited the events of its parent.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use host::Cgroup;
use profile::Notice;
use rustix::time::{ClockId, clock_gettime};

const LOOK_EVERY: Duration = Duration::from_millis(10);
/// After a look, wait so many times as long as it took. A group can have thousands of members.
const REST: u32 = 20;

#[derive(Clone)]
struct Member {
    /// The children that started after this clock tick have inherited the events.
    passes_on_after: u64,
    /// The processes whose events this one may have.
    lenders: Arc<BTreeSet<u32>>,
}

pub(super) struct Members {
    cgroup: Cgroup,
    known: HashMap<u32, Member>,
    /// The lenders of all members.
    needed: Arc<BTreeSet<u32>>,
    next_look: Instant,
    /// How many processes were opened while calls were being counted.
    late: usize,
}

impl Members {
    pub fn of(cgroup: Cgroup) -> Self {
        Self {
            cgroup,
            known: HashMap::new(),
            needed: Arc::default(),
            next_look: Instant::now(),
            late: 0,
        }
    }

    /// The members that may lack events. `None` if no events need opening or closing.
    pub fn look(&mut self) -> Option<Vec<u32>> {
        let began = Some(Instant::now()).filter(|&now| now >= self.next_look)?;
        let mut present = self.cgroup.processes();
        // Each of the recorder's own calls would cause more.
        present.retain(|&pid| pid != std::process::id());
        let unknown = present.iter().filter(|pid| !self.known.contains_key(pid));
        let read = |&pid: &u32| Some((pid, host::read_stat(&host::proc_dir(pid)?).ok()?));
        let mut unknown = Vec::from_iter(unknown.filter_map(read));
        unknown.sort_by_key(|(_, stat)| stat.started);
        let mut newcomers = Vec::new();
        for (pid, stat) in unknown {
            let parent = self.known.get(&stat.parent);
            match parent.filter(|parent| stat.started > parent.passes_on_after) {
                Some(parent) => _ = self.known.insert(pid, parent.clone()),
                None => newcomers.push(pid),
            }
        }
        let earlier = self.known.len();
        self.known
            .retain(|pid, _| present.binary_search(pid).is_ok());
        self.next_look = Instant::now() + LOOK_EVERY.max(began.elapsed() * REST);
        let needed = if !newcomers.is_empty() {
            // A newcomer can be an orphan that has inherited events after all.
            self.needed.iter().chain(&newcomers).copied().collect()
        } else if self.known.len() < earlier {
            let mut sets = Vec::from_iter(self.known.values().map(|member| &member.lenders));
            sets.sort_by_key(|set| Arc::as_ptr(set));
            sets.dedup_by_key(|set| Arc::as_ptr(set));
            sets.into_iter()
                .flat_map(|set| set.iter().copied())
                .collect()
        } else {
            return None;
        };
        let has_changed = needed != *self.needed || !newcomers.is_empty();
        self.needed = Arc::new(needed);
        has_changed.then_some(newcomers)
    }

    pub fn needs_events_of(&self, pid: u32) -> bool {
        self.needed.contains(&pid)
    }

    pub fn note_opened(&mut self, newcomers: &[u32], is_late: bool) {
        let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        let ticks_per_second = rustix::param::clock_ticks_per_second();
        let member = Member {
            passes_on_after: since_boot.as_millis() as u64 * ticks_per_second / 1000,
            lenders: self.needed.clone(),
        };
        self.known
            .extend(newcomers.iter().map(|&pid| (pid, member.clone())));
        self.late += if is_late { newcomers.len() } else { 0 };
    }

    pub fn warning(&self) -> Option<Notice> {
        (self.late > 0).then(|| {
            Notice::warning(format!(
                "processes joined the cgroup during the recording ({} were seen). Their calls of \
                 traced functions count only from some milliseconds after that.",
                self.late
            ))
        })
    }
}
