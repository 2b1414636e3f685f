//! What a blocked thread waits for, going by the kernel's functions in which it left its CPU.

use std::sync::Arc;

use profile::{Frame, RuntimeAddr, WaitKind};

use crate::HashMap;
use crate::change::ThreadId;

/// What a wait is for, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reason {
    pub kind: Option<WaitKind>,
    pub file: Option<Arc<str>>,
}

impl Reason {
    pub(super) fn complete(&mut self, other: Self) {
        self.kind = self.kind.or(other.kind);
        self.file = self.file.take().or(other.file);
    }
}

/// Looks up what the records of waits give only as numbers.
pub trait WaitReader: std::fmt::Debug + Send + Sync {
    /// The name of the kernel's function at `address`.
    fn kernel_function(&mut self, address: RuntimeAddr) -> Option<String>;

    /// The name of a thread that is not recorded.
    fn thread_name(&mut self, thread: ThreadId) -> Option<Arc<str>>;
}

/// Parts of the names of the kernel's functions; `^` and `$` stand for a name's ends. The first kind
/// that any function of a stack matches is the stack's: a page fault that reads a disk is a fault.
#[rustfmt::skip]
const MARKS: [(WaitKind, &[&str]); 8] = [
    (WaitKind::Stopped, &["^get_signal", "^do_signal_stop", "^ptrace_stop", "refrigerator"]),
    (WaitKind::Fault, &["handle_mm_fault", "page_fault", "^do_user_addr_fault"]),
    (WaitKind::Lock, &["futex", "semtimedop", "_flock", "^flock_", "^locks_lock_", "^fcntl_setlk"]),
    (WaitKind::Sleep, &["nanosleep", "sys_pause$"]),
    (WaitKind::Poll, &["^ep_poll", "epoll_wait", "epoll_pwait", "sys_poll", "sys_ppoll", "^do_select", "sys_select"]),
    (WaitKind::Child, &["^do_wait$", "_wait4$", "_waitid$", "vfork", "^kernel_clone", "do_fork$"]),
    (WaitKind::Disk, &["^io_schedule", "fsync", "fdatasync", "sync_file", "^jbd2_", "^ext4_", "^xfs_", "^btrfs_", "^nfs", "^fuse_",
        "^blk", "^submit_bio", "^folio_wait", "^wait_on_page", "^balance_dirty_pages", "^wb_wait", "^read_events", "io_getevents"]),
    (WaitKind::Peer, &["pipe_read", "pipe_write", "pipe_wait", "^wait_for_partner", "^sock_", "^sk_", "^unix_", "^inet", "^tcp_", "^__skb_"]),
];

/// The position in [`MARKS`] of the first kind that `function` matches, or else their number.
fn rank(function: &str) -> usize {
    // A compiler's copies of a function are named as in `do_wait.isra.0`.
    let function = format!("^{}$", function.split('.').next().unwrap_or(function));
    let matches = |(_, marks): &(_, &[&str])| marks.iter().any(|mark| function.contains(mark));
    MARKS.iter().position(matches).unwrap_or(MARKS.len())
}

#[derive(Debug, Default)]
pub(crate) struct Lookups {
    reader: Option<Box<dyn WaitReader>>,
    /// The [`rank`] of the function at each address, if the function has a name.
    ranks: HashMap<u64, Option<usize>>,
    /// The names of the threads that are not recorded, for this batch.
    names: HashMap<u32, Option<Arc<str>>>,
}

impl Lookups {
    pub fn new(reader: Option<Box<dyn WaitReader>>) -> Self {
        Self {
            reader,
            ..Self::default()
        }
    }

    /// The kind of a wait that began in the kernel's `frames`.
    pub fn kind(&mut self, frames: &[Frame]) -> Option<WaitKind> {
        let reader = self.reader.as_mut()?;
        // One frame is only the scheduler's, on a kernel that cannot follow its own stack.
        let ranks = frames.iter().skip(1).filter_map(|frame| {
            *(self.ranks.entry(frame.offset.0)).or_insert_with_key(|&address| {
                Some(rank(&reader.kernel_function(RuntimeAddr(address))?))
            })
        });
        Some(
            MARKS
                .get(ranks.min()?)
                .map_or(WaitKind::Other, |mark| mark.0),
        )
    }

    pub fn name_of_stranger(&mut self, thread: ThreadId) -> Option<Arc<str>> {
        let (reader, name) = (self.reader.as_mut()?, self.names.entry(thread.tid));
        name.or_insert_with(|| reader.thread_name(thread)).clone()
    }

    pub fn start_batch(&mut self) {
        self.names.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_telling_function_of_a_stack_decides() {
        for (stack, expected) in [
            ("futex_wait_queue do_futex __x64_sys_futex", "lock"),
            ("io_schedule filemap_fault handle_mm_fault", "fault"),
            ("do_wait_for_common submit_bio_wait vfs_fsync", "disk"),
            ("sk_wait_data tcp_recvmsg nfs_file_read", "disk"),
            ("wait_woken sk_wait_data tcp_recvmsg", "peer"),
            ("do_wait.isra.0 kernel_wait4", "child"),
            ("do_signal_stop get_signal arch_do_signal", "stopped"),
            ("schedule_hrtimeout_range ep_poll", "poll"),
            ("do_nanosleep SyS_nanosleep", "sleep"),
            ("wait_woken n_tty_read vfs_read", "other"),
        ] {
            let rank = stack.split(' ').map(rank).min().unwrap();
            let kind = MARKS.get(rank).map_or(WaitKind::Other, |mark| mark.0);
            assert_eq!(kind.name(), expected, "{stack}");
        }
    }
}
