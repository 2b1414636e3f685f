//! Where `/proc` shows a process.
//!
//! A new pid namespace keeps the outer one's `/proc` unless another is mounted. There, `/proc/PID`
//! is another process than PID, so every id is translated on its way to `/proc` and back.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::{Pid, PidfdFlags};

use crate::error::Error;
use crate::task_files::read_status;

/// Which pid namespace the mounted `/proc` belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mounted {
    Ours,
    /// A namespace this many levels above ours.
    Outer(usize),
    /// An outer namespace, on a kernel that cannot translate ids (before Linux 5.3).
    Untranslatable,
    /// No `/proc` is mounted that shows this process.
    Nothing,
}

static MOUNTED: LazyLock<Mounted> = LazyLock::new(|| {
    let Ok(shown_as) = std::fs::read_link("/proc/self") else {
        return Mounted::Nothing;
    };
    let pid = std::process::id();
    match ids_by_namespace(Path::new("/proc/self")).len() {
        // Before Linux 4.1 the list is empty.
        0 | 1 if shown_as.as_os_str() == &*pid.to_string() => Mounted::Ours,
        ids @ 2.. if proc_id_by_pidfd(pid).is_some() => Mounted::Outer(ids - 1),
        _ => Mounted::Untranslatable,
    }
});

/// Fails unless `/proc` is mounted and shows this process.
pub fn check_proc() -> Result<(), Error> {
    match *MOUNTED {
        Mounted::Nothing => Err(unusable("it is not mounted, or not for this pid namespace")),
        _ => Ok(()),
    }
}

/// Fails unless other processes can be found in `/proc`.
pub fn check_proc_shows_others() -> Result<(), Error> {
    match *MOUNTED {
        Mounted::Untranslatable => Err(unusable("it is that of an outer pid namespace")),
        _ => check_proc(),
    }
}

fn unusable(cause: &str) -> Error {
    let cure = "Mount it with: mount -t proc proc /proc, or give unshare --mount-proc.";
    Error::System(
        "use /proc",
        std::io::Error::other(format!("{cause}.\n{cure}")),
    )
}

/// The number under which `/proc` shows the process `pid`, if it can be told.
pub fn proc_id(pid: u32) -> Option<u32> {
    match *MOUNTED {
        Mounted::Ours => Some(pid),
        Mounted::Outer(_) => proc_id_by_pidfd(pid),
        Mounted::Untranslatable | Mounted::Nothing => None,
    }
}

/// The directory of the process `pid` in `/proc`.
pub fn proc_dir(pid: u32) -> Option<PathBuf> {
    Some(format!("/proc/{}", proc_id(pid)?).into())
}

/// Whether this process is in the namespace of that `kind`, such as `pid`, that the kernel made at
/// boot. On a kernel without such namespaces the answer is yes.
pub fn is_in_first_namespace(kind: &str) -> bool {
    // The first namespaces have fixed inodes below this one.
    const FIRST_DYNAMIC_INODE: u64 = 0xF000_0000;
    let namespace = std::fs::metadata(format!("/proc/self/ns/{kind}"));
    namespace.map_or(true, |namespace| namespace.ino() < FIRST_DYNAMIC_INODE)
}

/// Whether `/proc` numbers tasks as our system calls do.
pub(crate) fn has_our_ids() -> bool {
    *MOUNTED == Mounted::Ours
}

/// Our id for the process that `/proc` shows as `shown`, if it is in our namespace.
pub(crate) fn our_pid(shown: u32) -> Option<u32> {
    // A process of a sibling namespace has an id at our level too.
    our_id(Path::new("/proc"), shown).filter(|&pid| proc_id(pid) == Some(shown))
}

/// The id at our level of the task whose directory is `shown` in `parent`.
pub(crate) fn our_id(parent: &Path, shown: u32) -> Option<u32> {
    let Mounted::Outer(level) = *MOUNTED else {
        return has_our_ids().then_some(shown);
    };
    let ids = ids_by_namespace(&parent.join(shown.to_string()));
    Some(ids.get(level)?.cast_unsigned())
}

/// A task's id in each namespace, from that of `/proc` inwards.
fn ids_by_namespace(directory: &Path) -> Vec<i32> {
    let status = read_status(directory).ok();
    status.and_then(|status| status.nspid).unwrap_or_default()
}

/// Kernels before Linux 5.3 give no such descriptor.
pub(crate) fn pidfd(pid: u32) -> Option<OwnedFd> {
    rustix::process::pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty()).ok()
}

/// The kernel describes a pidfd with the ids of the `/proc` that is read.
fn proc_id_by_pidfd(pid: u32) -> Option<u32> {
    let pidfd = pidfd(pid)?;
    let info = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd())).ok()?;
    let id = info.lines().find_map(|line| line.strip_prefix("Pid:"))?;
    id.trim().parse().ok()
}

/// The ids of all processes in our pid namespace.
pub fn all_processes() -> Vec<u32> {
    let shown = numbered_entries("/proc").into_iter();
    shown.filter_map(our_pid).collect()
}

/// The numbers that name entries of `directory`, in ascending order.
pub(crate) fn numbered_entries(directory: impl AsRef<Path>) -> Vec<u32> {
    let entries = std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let mut ids: Vec<_> = entries
        .filter_map(|e| e.file_name().to_str()?.parse().ok())
        .collect();
    ids.sort_unstable();
    ids
}
