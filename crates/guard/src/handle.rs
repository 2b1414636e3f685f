//! Holding a file without opening it, which takes `O_PATH`.
//!
//! That flag came with Linux 2.6.39. RHEL 6 ignores it, and so opens the file for reading: a link
//! or a socket cannot be held there, a FIFO blocks, and a directory must be readable.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use rustix::thread::gettid;

use crate::open::HARMLESS;
use crate::trust;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub(crate) fn has_handles() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    if let Some(&answer) = ANSWER.get() {
        return answer;
    }
    // A kernel that knows the flag pays no heed to the mode of access.
    match fs::open("/", HANDLE | OFlags::WRONLY, Mode::empty()) {
        Ok(_) => *ANSWER.get_or_init(|| true),
        Err(Errno::ISDIR) => *ANSWER.get_or_init(|| false),
        // No descriptor was left. Looking before opening is right on all kernels.
        Err(_) => false,
    }
}

/// Whether a directory that gave `errno` can still be passed, by a path that leads through it. Root
/// does not do so, since the directory could be exchanged for a link meanwhile.
pub(crate) fn may_pass_unopened(errno: Errno) -> bool {
    errno == Errno::ACCESS && !has_handles() && !trust::is_root()
}

/// A short path to an open file or directory, which works for any of our threads' users.
pub fn path_of(file: &impl AsRawFd) -> PathBuf {
    thread_local! {
        /// If a process has file capabilities or has changed its user, the kernels of RHEL 6 and
        /// SLES 11 open its directory of descriptors only to its main thread.
        static DIRECTORY: String = match fs::stat("/proc/self/fd/.") {
            Err(Errno::ACCESS) => format!("/proc/self/task/{}/fd", gettid().as_raw_pid()),
            _ => "/proc/self/fd".to_owned(),
        };
    }
    DIRECTORY.with(|directory| format!("{directory}/{}", file.as_raw_fd()).into())
}

/// Holds on to what `path` leads to, without waiting for a FIFO or making a device act. The file is
/// read by opening its [`path_of`]. It is an error on old kernels if the file is not regular.
pub fn hold(path: &Path) -> io::Result<File> {
    if !has_handles() && kind(&fs::stat(path)?) != FileType::RegularFile {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(fs::open(path, HANDLE | HARMLESS, Mode::empty())?.into())
}

/// One name in a directory, which is not followed if it is a link.
pub struct HeldName<'a> {
    directory: &'a OwnedFd,
    name: &'a OsStr,
    /// With a handle, exchanging the name changes nothing.
    handle: Option<OwnedFd>,
    pub(crate) stat: Stat,
}

impl<'a> HeldName<'a> {
    pub(crate) fn new(directory: &'a OwnedFd, name: &'a OsStr) -> Result<Self, Errno> {
        let open = || fs::openat(directory, name, HANDLE | OFlags::NOFOLLOW, Mode::empty());
        let handle = has_handles().then(open).transpose()?;
        let stat = match &handle {
            Some(handle) => fs::fstat(handle)?,
            None => fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?,
        };
        Ok(Self {
            directory,
            name,
            handle,
            stat,
        })
    }

    /// The socket `name`. Anything else refuses the connection, above all a link, which could lead
    /// to any socket of this machine. Old kernels leave a moment in which to exchange the name, so
    /// the caller must check its peer before it sends anything.
    pub fn of_socket(directory: &'a OwnedFd, name: &'a str) -> io::Result<Self> {
        let held = Self::new(directory, name.as_ref())?;
        match kind(&held.stat) {
            FileType::Socket => Ok(held),
            _ => Err(Errno::CONNREFUSED.into()),
        }
    }

    /// A path that is short enough for a socket's address. It lasts as long as this value.
    pub fn path(&self) -> PathBuf {
        (self.handle.as_ref()).map_or_else(|| path_of(self.directory).join(self.name), path_of)
    }

    pub(crate) fn is_link(&self) -> bool {
        kind(&self.stat) == FileType::Symlink
    }

    /// What this link of root's holds. `None` if another user could have exchanged the link.
    pub(crate) fn target(&self) -> Result<Option<OsString>, Errno> {
        let (start, name) = match &self.handle {
            Some(handle) => (handle.as_fd(), OsStr::new("")),
            None if trust::others_can_exchange(&fs::fstat(self.directory)?) => return Ok(None),
            None => (self.directory.as_fd(), self.name),
        };
        let target = fs::readlinkat(start, name, Vec::new())?;
        Ok(Some(OsString::from_vec(target.into_bytes())))
    }
}

fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}
