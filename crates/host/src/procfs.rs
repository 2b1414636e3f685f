//! Where `/proc` shows a process.
//!
//! A new pid namespace keeps the outer one's `/proc` unless another is mounted. There, `/proc/PID`
//! is another process than PID, so every id is translated on its way to `/proc` and back.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::{Pid, PidfdFlags};

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mounted {
    Ours,
    /// It is that of a namespace so many levels above ours.
    Outer(usize),
    /// It is that of an outer namespace, and the kernel cannot translate ids (before Linux 5.3).
    Untranslatable,
    /// There is none, or none that shows this process.
    Nothing,
}

static MOUNTED: LazyLock<Mounted> = LazyLock::new(|| {
    let Ok(shown_as) = std::fs::read_link("/proc/self") else {
        return Mounted::Nothing;
    };
    let pid = std::process::id();
    match numbers("/proc/self/status", "NSpid:").len() {
        // Before Linux 4.1 there is no such line.
        0 | 1 if shown_as.as_os_str() == &*pid.to_string() => Mounted::Ours,
        ids @ 2.. if ask_kernel(pid).is_some() => Mounted::Outer(ids - 1),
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
        Mounted::Outer(_) => ask_kernel(pid),
        Mounted::Untranslatable | Mounted::Nothing => None,
    }
}

/// The directory of the process `pid` in `/proc`.
pub fn proc_dir(pid: u32) -> Option<PathBuf> {
    Some(format!("/proc/{}", proc_id(pid)?).into())
}

/// Whether this process is in the namespace of that `kind`, such as `pid`, that the kernel made at
/// boot. It is on a kernel without such namespaces.
pub fn is_in_first_namespace(kind: &str) -> bool {
    // The first namespaces have fixed inodes below this one.
    const FIRST_DYNAMIC_INODE: u64 = 0xF000_0000;
    let namespace = std::fs::metadata(format!("/proc/self/ns/{kind}"));
    namespace.map_or(true, |namespace| namespace.ino() < FIRST_DYNAMIC_INODE)
}

pub fn has_our_ids() -> bool {
    *MOUNTED == Mounted::Ours
}

/// Our id for the process that `/proc` shows as `shown`, if it is in our namespace.
pub fn our_pid(shown: u32) -> Option<u32> {
    // A process of a sibling namespace has an id at our level too.
    our_id(Path::new("/proc"), shown).filter(|&pid| proc_id(pid) == Some(shown))
}

/// The id at our level of the task whose directory is `shown` in `parent`.
pub fn our_id(parent: &Path, shown: u32) -> Option<u32> {
    let Mounted::Outer(level) = *MOUNTED else {
        return has_our_ids().then_some(shown);
    };
    let status = parent.join(format!("{shown}/status"));
    numbers(status, "NSpid:").get(level).copied()
}

/// There is none before Linux 5.3.
pub fn pidfd(pid: u32) -> Option<OwnedFd> {
    rustix::process::pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty()).ok()
}

/// The kernel describes a pidfd with the ids of the `/proc` that is read.
fn ask_kernel(pid: u32) -> Option<u32> {
    let pidfd = pidfd(pid)?;
    let info = format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd());
    numbers(info, "Pid:").first().copied()
}

/// The numbers on the line that starts with `key`. There are none if the file cannot be read.
pub fn numbers(file: impl AsRef<Path>, key: &str) -> Vec<u32> {
    let bytes = std::fs::read(file).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let line = text.lines().find_map(|line| line.strip_prefix(key));
    let words = line.unwrap_or_default().split_whitespace();
    words.map_while(|word| word.parse().ok()).collect()
}
