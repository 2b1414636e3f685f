//! From the ids that samples carry to the paths that label them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::hierarchy::{Hierarchy, Mount, groups_below, memberships};

/// The hierarchy of version 2, in which a group's id is the inode of its directory.
#[derive(Debug)]
pub struct CgroupIds {
    mount: Mount,
    has_systemd_hierarchy: bool,
}

impl CgroupIds {
    /// `None` unless the ids in samples are those of version 2, and that is mounted.
    pub fn find() -> Option<Self> {
        let is_usable = |m: &Mount| m.hierarchy == Hierarchy::Unified && m.filters_events;
        Some(Self {
            mount: Mount::all().into_iter().find(is_usable)?,
            has_systemd_hierarchy: Hierarchy::Systemd
                .path_in(&memberships(std::process::id())?)
                .is_some(),
        })
    }

    /// The path of the group `id`, if it still exists. The group of the process `pid` is tried first.
    pub fn path_of(&self, id: u64, pid: u32) -> Option<String> {
        let has_id = |directory: &Path| directory.metadata().is_ok_and(|group| group.ino() == id);
        let memberships = memberships(pid).unwrap_or_default();
        let present = Hierarchy::Unified.path_in(&memberships);
        let present = present.and_then(|path| self.mount.directory_of(path.as_ref()));
        let all = || groups_below(&self.mount.point).into_iter();
        let directory = (present.filter(|d| has_id(d))).or_else(|| all().find(|d| has_id(d)))?;
        Some(self.mount.path_of(&directory)?.to_string_lossy().into())
    }

    /// Whether a process in the group `path` may be labelled by its group in systemd's hierarchy
    /// instead. The root says nothing, and a service may be a runtime that has containers.
    pub fn leaves_label_open(&self, path: &str) -> bool {
        self.has_systemd_hierarchy && (path == "/" || path.ends_with(".service"))
    }
}
