//! Opening a name in a directory. Only the last component of the name is under suspicion, so a
//! caller goes down an untrusted tree one directory at a time.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::Error;
use crate::trust::{self, LinkUse};

/// Flags that open a directory only to reach what is in it, so that it need not be readable.
pub const DIRECTORY: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// With these flags, opening a FIFO does not block, and a terminal does not become ours.
const HARMLESS: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY);

/// Which symbolic links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    Never,
    /// Root follows only its own, and other users follow any.
    Trusted,
    /// For a path that the user gave, or that has been checked already.
    Any,
}

/// Opens `name`, which is taken from `directory` unless it is absolute.
pub fn open_at(
    directory: impl AsFd,
    name: &Path,
    flags: OFlags,
    links: Links,
) -> Result<OwnedFd, Error> {
    let open =
        |name: &Path, flags| fs::openat(&directory, name, flags | OFlags::CLOEXEC, Mode::empty());
    if links == Links::Any {
        return Ok(open(name, flags)?);
    }
    let name = &without_final_slash(name);
    let refusal = match open(name, flags | OFlags::NOFOLLOW) {
        Err(errno @ (Errno::LOOP | Errno::NOTDIR)) => errno,
        other => return Ok(other?),
    };
    // The link is held open, so that its owner and its target are those of one and the same link.
    let link = open(name, OFlags::PATH | OFlags::NOFOLLOW)?;
    let stat = fs::fstat(&link)?;
    if FileType::from_raw_mode(stat.st_mode) != FileType::Symlink {
        return Err(refusal.into());
    }
    if links == Links::Never {
        return Err(Error::Link);
    }
    if trust::is_root() && !trust::is_trusted(stat.st_uid, LinkUse::Manage) {
        return Err(Error::UntrustedLink);
    }
    let target = fs::readlinkat(&link, "", Vec::new())?;
    let target = Path::new(OsStr::from_bytes(target.as_bytes()));
    Ok(open(&name.parent().unwrap_or(name).join(target), flags)?)
}

/// Opens `name` for reading if it is a regular file.
pub fn open_regular(
    directory: impl AsFd,
    name: &Path,
    links: Links,
) -> Result<(File, Metadata), Error> {
    let file = File::from(open_at(directory, name, HARMLESS, links)?);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(Error::NotRegular);
    }
    Ok((file, metadata))
}

/// Opens or makes a regular file to add to its end, unless it is a symbolic or a hard link.
pub fn open_to_append(directory: impl AsFd, name: &Path, mode: u32) -> Result<File, Error> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND | OFlags::CLOEXEC;
    let flags = flags | OFlags::NOFOLLOW | HARMLESS;
    let file = match fs::openat(directory, name, flags, mode.into()) {
        Err(Errno::LOOP | Errno::NXIO) => return Err(Error::NotExclusive),
        opened => File::from(opened?),
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.nlink() > 1 {
        return Err(Error::NotExclusive);
    }
    Ok(file)
}

/// The kernel follows a link before a final `/` or `/.` even under `O_NOFOLLOW`.
pub(crate) fn without_final_slash(path: &Path) -> PathBuf {
    path.components().collect()
}
