//! What a blocked thread waits for, going by the kernel's functions in which it left its CPU.

use std::sync::Arc;

use profile::{Frame, RuntimeAddr, WaitKind};

use crate::HashMap;
use crate::change::ThreadId;
use crate::frames::DOUBT;
use crate::system_calls::SystemCalls;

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

/// What the kernel's part of a switch's stack tells.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KernelSite {
    pub kind: Option<WaitKind>,
    /// The descriptor that the system call works on.
    pub descriptor: Option<u32>,
}

/// What a system call's first arguments are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arguments {
    Descriptor,
    /// The one at this position is 0 in a wait for no descriptor, as which Perl and Tcl sleep.
    CountAt(usize),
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

/// A compiler's copies of a function are named as in `do_wait.isra.0`.
fn source_name(function: &str) -> &str {
    let function = profile::without_dot(function);
    function.split('.').next().unwrap_or(function)
}

/// The position in [`MARKS`] of the first kind that `function` matches, or else their number.
fn rank(function: &str) -> usize {
    let function = format!("^{}$", source_name(function));
    let matches = |(_, marks): &(_, &[&str])| marks.iter().any(|mark| function.contains(mark));
    MARKS.iter().position(matches).unwrap_or(MARKS.len())
}

/// The arguments of the system call whose entry is `function`, such as `__x64_sys_fsync`, `SyS_read`
/// or `ksys_read`. An entry that ends in a jump leaves only its callee on the stack.
fn arguments_of(function: &str) -> Option<Arguments> {
    let function = source_name(function);
    let entry = function.rsplit_once("sys_").or(function.split_once("SyS_"));
    match (function, entry.map_or("", |(_, call)| call)) {
        (_, "select") => Some(Arguments::CountAt(0)),
        (_, "poll") => Some(Arguments::CountAt(1)),
        ("do_fsync" | "do_readv" | "do_writev" | "do_preadv" | "do_pwritev", _) => {
            Some(Arguments::Descriptor)
        }
        (_, call) => SystemCalls::waits_for_descriptor(call).then_some(Arguments::Descriptor),
    }
}

#[derive(Debug, Default)]
pub(crate) struct Lookups {
    reader: Option<Box<dyn WaitReader>>,
    /// What the function at each address tells, if it has a name: its [`rank`] and its arguments.
    functions: HashMap<u64, Option<(usize, Option<Arguments>)>>,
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

    /// `frames` are the kernel's, of a thread that is leaving its CPU.
    pub fn site(&mut self, frames: &[Frame], arguments: Option<[u64; 2]>) -> KernelSite {
        let Some(reader) = &mut self.reader else {
            return KernelSite::default();
        };
        // One frame is only the scheduler's, on a kernel that cannot follow its own stack.
        let calls = frames.iter().zip(frames.iter().skip(1));
        // A doubtful caller may be no code, which only reading all the kernel's symbols would show.
        let sure = calls.filter(|&(callee, caller)| ![callee, caller].contains(&&DOUBT));
        let functions = sure.filter_map(|(_, frame)| {
            *(self.functions.entry(frame.offset.0)).or_insert_with_key(|&address| {
                let name = reader.kernel_function(RuntimeAddr(address))?;
                Some((rank(&name), arguments_of(&name)))
            })
        });
        let Some((rank, meaning)) = functions.reduce(|a, b| (a.0.min(b.0), a.1.or(b.1))) else {
            return KernelSite::default();
        };
        let kind = MARKS.get(rank).map_or(WaitKind::Other, |mark| mark.0);
        let (kind, descriptor) = match meaning.zip(arguments) {
            Some((Arguments::Descriptor, [first, _])) => (kind, Some(first as u32)),
            Some((Arguments::CountAt(at), all)) if all[at] as u32 == 0 => (WaitKind::Sleep, None),
            _ => (kind, None),
        };
        let kind = Some(kind);
        KernelSite { kind, descriptor }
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
    fn only_some_system_calls_name_a_descriptor() {
        let uses = [
            "__x64_sys_fdatasync",
            "ksys_read",
            "SyS_write",
            "__sys_recvfrom",
            "do_fsync",
        ];
        let others = [
            "__x64_sys_openat",
            "do_sys_poll",
            "vfs_read",
            "__se_sys_futex",
        ];
        let uses_descriptor = |name| arguments_of(name) == Some(Arguments::Descriptor);
        assert!(uses.into_iter().all(uses_descriptor));
        assert!(!others.into_iter().any(uses_descriptor));
    }

    #[test]
    fn a_doubtful_caller_does_not_decide() {
        #[derive(Debug)]
        struct Names;
        impl WaitReader for Names {
            fn kernel_function(&mut self, RuntimeAddr(address): RuntimeAddr) -> Option<String> {
                let names = ["futex_wait", "schedule", "do_futex", "do_nanosleep"];
                Some(names[address as usize].into())
            }

            fn thread_name(&mut self, _: ThreadId) -> Option<Arc<str>> {
                None
            }
        }
        let at = |address| Frame {
            offset: profile::Offset(address),
            image: profile::ImageId(9),
        };
        let frames = [at(1), DOUBT, at(2), at(3)];
        let site = Lookups::new(Some(Box::new(Names))).site(&frames, None);
        assert_eq!(site.kind, Some(WaitKind::Sleep));
    }

    #[test]
    fn the_most_telling_function_of_a_stack_decides() {
        for (stack, expected) in [
            ("futex_wait_queue do_futex __x64_sys_futex", "lock"),
            ("io_schedule filemap_fault handle_mm_fault", "fault"),
            ("do_wait_for_common submit_bio_wait vfs_fsync", "disk"),
            ("sk_wait_data tcp_recvmsg nfs_file_read", "disk"),
            ("wait_woken sk_wait_data tcp_recvmsg", "peer"),
            ("do_wait.isra.0 kernel_wait4", "child"),
            (".schedule .do_wait.isra.0", "child"),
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
