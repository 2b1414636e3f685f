//! Finds the cgroups that label samples, on the running system.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use decode::CgroupReader;
use host::{Cgroup, CgroupIds, Process};

/// Beyond so many ids, most are of groups that have gone.
const MOST_IDS: usize = 1 << 14;
const MEMBERS_CHANGE_AFTER: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(crate) struct LiveCgroups {
    ids: Option<CgroupIds>,
    /// The path of each id, or `None` if it was looked for in vain.
    paths: HashMap<u64, Option<Arc<str>>>,
    /// The group that is recorded, unless all that arrives is wanted.
    only: Option<Cgroup>,
    /// The processes of that group, and when they were listed.
    members: Option<(Vec<u32>, Instant)>,
}

impl LiveCgroups {
    /// `None` on a system without cgroups.
    pub fn new(only: Option<Cgroup>) -> Option<Self> {
        Cgroup::label_of(std::process::id())?;
        Some(Self {
            ids: CgroupIds::find(),
            paths: HashMap::new(),
            only,
            members: None,
        })
    }
}

impl CgroupReader for LiveCgroups {
    fn of_process(&mut self, pid: u32) -> Option<Arc<str>> {
        match pid {
            0 => host::is_in_first_namespace("pid").then(|| "/".into()),
            _ => Cgroup::label_of(pid).map(Into::into),
        }
    }

    /// Version 1 shows every process that is exiting as in the root group.
    fn confirms_move(&mut self, pid: u32, cgroup: &str) -> bool {
        cgroup != "/" || !Process::is_exiting(pid)
    }

    fn with_id(&mut self, id: u64, pid: u32) -> Option<Arc<str>> {
        let ids = self.ids.as_ref()?;
        let find = || ids.path_of(id, pid).map(Into::into);
        let path = self.paths.entry(id).or_insert_with(find).clone()?;
        (!ids.leaves_label_open(&path)).then_some(path)
    }

    fn announce(&mut self, id: u64, path: &[u8]) {
        if self.paths.len() > MOST_IDS {
            self.paths.clear();
        }
        // That path starts at the host's root, and a container knows its groups by others.
        if host::is_in_first_namespace("cgroup") {
            (self.paths).insert(id, Some(String::from_utf8_lossy(path).into()));
        }
    }

    fn admits(&mut self, pid: u32, label: &str) -> bool {
        let Some(only) = &self.only else {
            return true;
        };
        // A group of the perf_event controller can have members whose labels are another's.
        only.contains(label)
            || only.is_filtered_by_kernel() && {
                self.members
                    .take_if(|(_, listed)| listed.elapsed() > MEMBERS_CHANGE_AFTER);
                let list = || (only.processes(), Instant::now());
                let (members, _) = self.members.get_or_insert_with(list);
                members.binary_search(&pid).is_ok()
            }
    }
}
