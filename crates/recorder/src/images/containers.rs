//! Keeps the file systems of containers mounted while their files may need debug files.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Weak};

/// A container's file system, which stays mounted for as long as its namespace is held open.
#[derive(Debug)]
pub(crate) struct Container {
    pub root: File,
    _namespace: File,
}

/// The device and the inode of a root directory, and those of a mount namespace.
type ViewId = [(u64, u64); 2];

const ENTRIES: [&str; 2] = ["root", "ns/mnt"];

pub(super) struct Containers {
    ours: Option<ViewId>,
    open: HashMap<ViewId, Weak<Container>>,
}

impl Containers {
    pub fn new() -> Self {
        Self {
            ours: view_of(Path::new("/proc/self")),
            open: HashMap::new(),
        }
    }

    /// The container of the first of `family` that is still there, unless it sees our files.
    pub fn of(&mut self, family: impl Iterator<Item = u32>) -> Option<Arc<Container>> {
        let mut processes = family.filter_map(host::proc_dir);
        let (process, view) = processes.find_map(|dir| Some((dir.clone(), view_of(&dir)?)))?;
        if Some(view) == self.ours {
            return None;
        }
        self.open
            .retain(|_, container| container.strong_count() > 0);
        self.open.get(&view).and_then(Weak::upgrade).or_else(|| {
            let [root, namespace] = ENTRIES.map(|entry| File::open(process.join(entry)).ok());
            let container = Arc::new(Container {
                root: root?,
                _namespace: namespace?,
            });
            self.open.insert(view, Arc::downgrade(&container));
            Some(container)
        })
    }
}

fn view_of(process: &Path) -> Option<ViewId> {
    let inode = |entry| {
        process
            .join(entry)
            .metadata()
            .ok()
            .map(|m| (m.dev(), m.ino()))
    };
    let [root, namespace] = ENTRIES.map(inode);
    Some([root?, namespace?])
}
