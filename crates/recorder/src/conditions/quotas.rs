//! Finds the CPU quotas over the sampled processes, and reads how long each held them back.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use host::CpuGroups;
use profile::{LabelKey, Members, Profile, Quota};

use super::{growth, now};
use crate::Scope;

/// Processes move, and limits are set. What is known is dropped after this time for each entry, so
/// that looking again costs the same on any host.
const LIFE_PER_ENTRY: Duration = Duration::from_millis(100);
/// How many processes of one label are looked up at a checkpoint.
const MOST_PROCESSES: usize = 32;

pub(super) struct QuotaWatch {
    groups: CpuGroups,
    /// One of the target's processes, and the group in which it was last seen. That group stands in
    /// for those of processes that have ended.
    target: Option<(u32, Option<String>)>,
    group_of: HashMap<u32, Option<String>>,
    limiting: HashMap<String, Vec<String>>,
    known_since: Instant,
    /// For each group with a limit, the time and the value of the last reading of its throttling.
    throttled: HashMap<String, (u64, Duration)>,
}

impl QuotaWatch {
    pub fn new(scope: &Scope) -> Option<Self> {
        let target = match scope {
            Scope::Child { pid, .. } => Some(*pid),
            Scope::Processes(pids) | Scope::ProcessTrees(pids) => pids.first().copied(),
            Scope::Cgroup(cgroup) => cgroup.processes().first().copied(),
            Scope::System => None,
        };
        Some(Self {
            groups: CpuGroups::find()?,
            target: target.map(|pid| (pid, None)),
            group_of: HashMap::new(),
            limiting: HashMap::new(),
            known_since: Instant::now(),
            throttled: HashMap::new(),
        })
    }

    pub fn follow_target(&mut self) {
        let Some((pid, last)) = &mut self.target else {
            return;
        };
        let Some(group) = self.groups.group_of(*pid) else {
            return;
        };
        for path in self.groups.limiting(last.insert(group)) {
            if let Some(limit) = self.groups.limit_of(&path) {
                (self.throttled.entry(path)).or_insert((now(), limit.throttled));
            }
        }
    }

    pub fn read(&mut self, new: &Profile) -> BTreeMap<String, Quota> {
        let entries = self.group_of.len() + self.limiting.len();
        if self.known_since.elapsed() > LIFE_PER_ENTRY * entries as u32 {
            self.group_of.clear();
            self.limiting.clear();
            self.known_since = Instant::now();
        }
        let mut quotas = BTreeMap::<String, Quota>::new();
        for (label, pids) in processes_by_cgroup(new) {
            for (path, members) in self.members(label, pids) {
                let quota = quotas.entry(path).or_default();
                quota.members.insert(label.to_owned(), members);
            }
        }
        let before = std::mem::take(&mut self.throttled);
        // A group can be held back so long that it has no sample between two checkpoints.
        for path in before.keys() {
            quotas.entry(path.clone()).or_default();
        }
        quotas.retain(|path, quota| {
            let Some(limit) = self.groups.limit_of(path) else {
                return false;
            };
            let time = now();
            self.throttled.insert(path.clone(), (time, limit.throttled));
            quota.allowed = limit.allowed.as_nanos() as u64;
            quota.period = limit.period.as_nanos() as u64;
            if let Some(&(since, earlier)) = before.get(path) {
                quota.throttled = growth(since..time, earlier, limit.throttled);
            }
            !quota.members.is_empty() || quota.throttled.total() > 0
        });
        quotas
    }

    /// For each group that limits some of the processes with one `label`, those processes.
    fn members(&mut self, label: &str, pids: BTreeSet<u32>) -> BTreeMap<String, Members> {
        let mut found = Vec::new();
        if !self.groups.has_labels_as_paths() {
            for pid in pids.into_iter().take(MOST_PROCESSES) {
                let group = (self.group_of.entry(pid)).or_insert_with(|| self.groups.group_of(pid));
                found.extend(group.clone().map(|group| (Some(pid), group)));
            }
        }
        if found.is_empty() {
            let of_target = (self.target.as_ref()).filter(|_| !self.groups.has_labels_as_paths());
            let of_target = of_target.and_then(|(_, group)| group.clone());
            found.push((None, of_target.unwrap_or_else(|| label.to_owned())));
        }
        let mut all = BTreeMap::<String, Members>::new();
        for (pid, group) in &found {
            let limiting = self.limiting.entry(group.clone());
            for path in limiting.or_insert_with(|| self.groups.limiting(group)) {
                all.entry(path.clone()).or_default().pids.extend(pid);
            }
        }
        for members in all.values_mut() {
            members.is_partial = (1..found.len()).contains(&members.pids.len());
        }
        all
    }
}

fn processes_by_cgroup(profile: &Profile) -> BTreeMap<&str, BTreeSet<u32>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for labels in profile.all_labels() {
        if let Some(cgroup) = labels.get(LabelKey::Cgroup) {
            let pid = labels.get(LabelKey::Pid);
            (all.entry(cgroup).or_default()).extend(pid.and_then(|pid| pid.parse::<u32>().ok()));
        }
    }
    all
}
