//! What a blocked thread waits for, going by the system call that `/proc` shows; and the names that
//! the threads' clocks ask for.

use std::sync::{Arc, Mutex};

use decode::{Reason, SystemCalls, ThreadId, WaitReader};
use host::{FileKind, OpenFiles, SystemCall, Thread};
use profile::{RuntimeAddr, WaitKind};
use symbols::RunningKernel;

use crate::mutex::lock;

/// What a system call's name alone tells of a wait in it.
enum Waits {
    For(WaitKind),
    /// On a list of descriptors, whose address and length are the first arguments.
    OnList,
    /// On descriptors below the first argument.
    OnSet,
    Unknown,
}

fn waits_of(call: &str) -> Waits {
    match call.trim_end_matches("_time64") {
        "futex" | "futex_wait" | "futex_waitv" | "semop" | "semtimedop" => {
            Waits::For(WaitKind::Lock)
        }
        "nanosleep" | "clock_nanosleep" | "pause" => Waits::For(WaitKind::Sleep),
        "epoll_wait" | "epoll_pwait" | "epoll_pwait2" => Waits::For(WaitKind::Poll),
        "select" | "_newselect" | "pselect6" => Waits::OnSet,
        "poll" | "ppoll" => Waits::OnList,
        "wait4" | "waitid" | "waitpid" | "vfork" | "clone" | "clone3" => {
            Waits::For(WaitKind::Child)
        }
        "sync" | "msync" | "io_getevents" | "io_pgetevents" => Waits::For(WaitKind::Disk),
        "socketcall" => Waits::For(WaitKind::Peer),
        "flock" | "fcntl" => Waits::For(WaitKind::Lock),
        "fsync" | "fdatasync" | "sync_file_range" | "sync_file_range2" | "syncfs" | "fallocate"
        | "ftruncate" | "getdents" | "getdents64" => Waits::For(WaitKind::Disk),
        "accept" | "accept4" | "connect" | "recv" | "recvfrom" | "recvmsg" | "recvmmsg"
        | "send" | "sendto" | "sendmsg" | "sendmmsg" => Waits::For(WaitKind::Peer),
        _ => Waits::Unknown,
    }
}

/// Why `thread` of the process `pid` is blocked in `call`, or else outside any.
pub(super) fn of_look(
    (pid, thread): (u32, &Thread),
    call: Option<SystemCall>,
    files: &mut OpenFiles,
) -> Option<Reason> {
    let of_kind = |kind| {
        let (kind, file) = (Some(kind), None);
        Some(Reason { kind, file })
    };
    // A stopped thread still shows the call that the signal has interrupted.
    let is_uninterruptible = match (thread.state()?, call) {
        ('T' | 't', _) => return of_kind(WaitKind::Stopped),
        (_, None) => return of_kind(WaitKind::Fault),
        (state, _) => state == 'D',
    };
    let SystemCall {
        number,
        arguments: [first, second],
    } = call?;
    let name = syscall_numbers::native::sys_call_name(number.into());
    let name = name.unwrap_or_default();
    let own = SystemCalls::waits_for_descriptor(name).then_some(first as u32);
    let (kind, descriptor) = match waits_of(name) {
        Waits::For(kind) => (Some(kind), own),
        Waits::Unknown if own.is_some() => (None, own),
        // Perl, Tcl and Python 2 sleep by waiting for no descriptor.
        Waits::OnSet if first as u32 == 0 => (Some(WaitKind::Sleep), None),
        Waits::OnList if second == 0 => (Some(WaitKind::Sleep), None),
        Waits::OnSet => (Some(WaitKind::Poll), None),
        Waits::OnList => {
            let only = Some(first).filter(|_| second == 1).and_then(|list| {
                Some(u32::from_ne_bytes(thread.memory(list, 4)?.try_into().ok()?))
            });
            (Some(WaitKind::Poll), only)
        }
        Waits::Unknown if is_uninterruptible => (Some(WaitKind::Disk), None),
        Waits::Unknown => (Some(WaitKind::Other), None),
    };
    let file = descriptor.and_then(|descriptor| files.find(pid, descriptor));
    let of_file = file.as_ref().map(|file| match file.kind {
        FileKind::Stored => WaitKind::Disk,
        FileKind::Connection => WaitKind::Peer,
        FileKind::Other => WaitKind::Other,
    });
    Some(Reason {
        kind: kind.or(of_file),
        file: file.map(|file| file.name),
    })
}

/// The running kernel's symbols are opened when the first is asked for.
#[derive(Default)]
pub(crate) struct LiveNames(Mutex<Option<Option<RunningKernel>>>);

impl std::fmt::Debug for LiveNames {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("LiveNames")
    }
}

impl WaitReader for LiveNames {
    fn kernel_function(&mut self, address: RuntimeAddr) -> Option<String> {
        let mut kernel = lock(&self.0);
        let kernel = kernel.get_or_insert_with(|| RunningKernel::new(None).ok());
        let (.., function) = kernel.as_mut()?.place(address);
        Some(function?.name)
    }

    fn thread_name(&mut self, thread: ThreadId) -> Option<Arc<str>> {
        Some(Thread::find(thread.pid, thread.tid)?.name()?.into())
    }
}
