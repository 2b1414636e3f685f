//! This process's descriptors: how many it may have, and waiting until one is readable.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::error::{Error, check};
use crate::procfs::numbered_entries;

/// The descriptors that this process was started with, and that a command inherits in turn. Without
/// `/proc`, only stdin is known.
pub(crate) fn inherited_descriptors() -> Vec<BorrowedFd<'static>> {
    let others = numbered_entries("/proc/self/fd")
        .into_iter()
        .filter(|&fd| fd > 2);
    let numbers = [libc::STDIN_FILENO]
        .into_iter()
        .chain(others.map(u32::cast_signed));
    let inherited = |fd| {
        // SAFETY: asking for a descriptor's flags is harmless, also if it is closed.
        let stays_open_at_exec = unsafe { libc::fcntl(fd, libc::F_GETFD) } == 0;
        // SAFETY: whatever this process opens is closed at an exec, so no value owns this one.
        stays_open_at_exec.then(|| unsafe { BorrowedFd::borrow_raw(fd) })
    };
    numbers.filter_map(inherited).collect()
}

/// How many descriptors this process may have. The C library is asked, because rustix knows only
/// `prlimit64`, and returns garbage on RHEL 6, which lacks that call.
#[derive(Clone, Copy, Debug)]
pub struct DescriptorLimit {
    pub soft: u64,
    hard: u64,
}

impl DescriptorLimit {
    pub fn get() -> Self {
        let mut limit = libc::rlimit64 {
            rlim_cur: u64::MAX,
            rlim_max: u64::MAX,
        };
        // SAFETY: the call only fills in `limit`.
        unsafe { libc::getrlimit64(libc::RLIMIT_NOFILE, &mut limit) };
        Self {
            soft: limit.rlim_cur,
            hard: limit.rlim_max,
        }
    }

    pub fn set(self) -> io::Result<()> {
        let limit = libc::rlimit64 {
            rlim_cur: self.soft,
            rlim_max: self.hard,
        };
        // SAFETY: the call only reads `limit`.
        check(unsafe { libc::setrlimit64(libc::RLIMIT_NOFILE, &limit) }).map(drop)
    }
}

/// How many more descriptors this process may open.
pub fn free_descriptors() -> usize {
    let limit = usize::try_from(DescriptorLimit::get().soft).unwrap_or(usize::MAX);
    match numbered_entries("/proc/self/fd").len() {
        // No descriptor was left to read the directory with.
        0 => 0,
        open => limit.saturating_sub(open),
    }
}

/// Allows as many descriptors as may be had. Call it after the command is forked, so that the
/// command keeps its own limit.
pub fn raise_descriptor_limit() {
    let hard = DescriptorLimit::get().hard;
    let kernel_limit = std::fs::read_to_string("/proc/sys/fs/nr_open").ok();
    let kernel_limit = kernel_limit.and_then(|text| text.trim().parse().ok());
    let set = |hard| DescriptorLimit { soft: hard, hard }.set();
    // Only root may raise the hard limit, which is 4,096 on RHEL 7. If both attempts fail, running
    // out later names the limit.
    let _ = set(hard.max(kernel_limit.unwrap_or(0))).or_else(|_| set(hard));
}

/// Returns when a descriptor is readable, when `timeout` is over, or earlier.
pub fn wait_for_any<'a>(
    descriptors: impl IntoIterator<Item = BorrowedFd<'a>>,
    timeout: Option<Duration>,
) -> Result<(), Error> {
    let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
    let mut descriptors: Vec<_> = descriptors.into_iter().map(readable).collect();
    let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
    match poll(&mut descriptors, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(errno) => Err(Error::System("wait", errno.into())),
    }
}

/// Whether reading `descriptor` would return at once.
pub fn is_readable(descriptor: BorrowedFd<'_>) -> bool {
    let mut asked = [PollFd::from_borrowed_fd(descriptor, PollFlags::IN)];
    poll(&mut asked, Some(&Timespec::default())) == Ok(1)
}
