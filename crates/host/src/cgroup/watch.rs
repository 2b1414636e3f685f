//! Tells at once when a cgroup may have been made again. A service's first process joins its new
//! group within milliseconds, so asking from time to time would miss its start.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

/// A descriptor that is readable once a group has been made in a group above the watched one.
#[derive(Debug)]
pub struct CgroupWatch {
    directory: PathBuf,
    inotify: OwnedFd,
    /// The watch on each group above, outermost first.
    watches: Vec<i32>,
}

impl CgroupWatch {
    pub(super) fn new(directory: PathBuf) -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let mut watch = Self {
            directory,
            inotify,
            watches: Vec::new(),
        };
        watch.rearm();
        Some(watch)
    }

    /// Call it when the descriptor is readable, and before looking for the new group. The groups
    /// above may have been made again too, so each is watched anew before the next is looked for.
    pub fn rearm(&mut self) {
        while rustix::io::read(&self.inotify, &mut [0; 4096]).is_ok() {}
        let above = self.directory.ancestors().skip(1);
        let mut above = Vec::from_iter(above.map(|group| (group, group.metadata().ok())));
        let device = above
            .iter()
            .find_map(|(_, found)| Some(found.as_ref()?.dev()));
        above.retain(|(_, found)| {
            found
                .as_ref()
                .is_none_or(|found| Some(found.dev()) == device)
        });
        let changes = WatchFlags::CREATE | WatchFlags::MOVED_TO;
        let watch = |(group, _): &(_, _)| inotify::add_watch(&self.inotify, *group, changes).ok();
        let watches = Vec::from_iter(above.iter().rev().map_while(watch));
        // Older kernels keep a removed group, and its watch, for as long as it is watched.
        for old in self.watches.iter().filter(|old| !watches.contains(old)) {
            let _ = inotify::remove_watch(&self.inotify, *old);
        }
        self.watches = watches;
    }
}

impl AsFd for CgroupWatch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}
