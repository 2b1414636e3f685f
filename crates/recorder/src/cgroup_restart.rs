//! Wakes the counting thread when the recorded cgroup may have been made again.

use std::io::PipeWriter;
use std::os::fd::AsFd;

use host::Cgroup;

use crate::error::spawn;

/// Its thread ends when it is dropped.
pub(crate) struct RestartWatch {
    _closed_at_the_end: PipeWriter,
}

impl RestartWatch {
    /// Calls `wake` until that returns false. Without a watch, a new group is still found at the
    /// next read of the rings.
    pub fn start(cgroup: &Cgroup, wake: impl Fn() -> bool + Send + 'static) -> Option<Self> {
        let mut watch = cgroup.watch()?;
        let (ended, _closed_at_the_end) = std::io::pipe().ok()?;
        let run = move || {
            while host::wait_for_any([watch.as_fd(), ended.as_fd()], None).is_ok()
                && !host::is_readable(ended.as_fd())
            {
                watch.rearm();
                if !wake() {
                    break;
                }
            }
        };
        spawn("cgroup", run).ok()?;
        Some(Self { _closed_at_the_end })
    }
}
