//! The paths of the cgroups whose ids the samples of `perf record --all-cgroups` carry.

use std::collections::HashMap;
use std::sync::Arc;

use decode::CgroupReader;
use profile::Labels;

#[derive(Debug, Default)]
pub struct RecordedCgroups(HashMap<u64, Arc<str>>);

impl RecordedCgroups {
    pub fn add(&mut self, id: u64, path: &[u8]) {
        self.0.insert(id, String::from_utf8_lossy(path).into());
    }
}

impl CgroupReader for RecordedCgroups {
    fn of_process(&mut self, _pid: u32) -> Option<Arc<str>> {
        None
    }

    /// With `None`, a thread that has moved to an unknown cgroup would stay in its former one.
    fn with_id(&mut self, id: u64, _pid: u32) -> Option<Arc<str>> {
        let path = self.0.get(&id).cloned();
        Some(path.unwrap_or_else(|| Labels::UNKNOWN.into()))
    }
}
