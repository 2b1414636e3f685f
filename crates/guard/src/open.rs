//! Opening files and directories that exist, and making directories.

use std::fs::{File, Metadata};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::walk::{DIRECTORY, Walk};
use crate::{Error, trust};

/// With these flags, opening a FIFO does not block, and a terminal does not become ours.
pub(crate) const HARMLESS: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY);

/// Which symbolic links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// None in the last component. A caller goes down an untrusted tree one directory at a time.
    Never,
    /// In every component, root follows only its own, and other users follow any.
    Trusted,
    /// For a path that is only read, or that has been checked already.
    Any,
}

/// Opens `name`, which is taken from `directory` unless it is absolute.
pub fn open_at(
    directory: impl AsFd,
    name: &Path,
    flags: OFlags,
    links: Links,
) -> Result<OwnedFd, Error> {
    let directory = directory.as_fd();
    let open =
        |name: &Path, flags| fs::openat(directory, name, flags | OFlags::CLOEXEC, Mode::empty());
    let walk = || Ok(Walk::MANAGE.to(directory, name)?.open(flags, 0)?);
    match links {
        Links::Any => return Ok(open(name, flags)?),
        Links::Trusted if name.iter().count() > 1 => return walk(),
        Links::Trusted | Links::Never => {}
    }
    // The kernel follows a link before a final `/` or `/.` even under `O_NOFOLLOW`.
    let name = &PathBuf::from_iter(name.components());
    let is_link = || {
        fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Symlink)
    };
    match open(name, flags | OFlags::NOFOLLOW) {
        Err(Errno::LOOP | Errno::NOTDIR) if links == Links::Trusted => walk(),
        Err(Errno::LOOP | Errno::NOTDIR) if is_link() => Err(Error::Link),
        opened => Ok(opened?),
    }
}

/// Opens the directory `path` like [`DIRECTORY`]. If it is missing, it is made with `mode`, and its
/// parents as `mkdir -p` makes them.
pub fn make_directory(path: &Path, mode: u32) -> Result<OwnedFd, Error> {
    if let Some(parent) = path.parent() {
        Walk::MANAGE.making(0o775).into_directory(CWD, parent)?;
    }
    Walk::MANAGE.making(mode).into_directory(CWD, path)
}

/// `$TMPDIR`, but `/tmp` for root if another user could exchange what is made in `$TMPDIR`.
pub fn temporary_directory() -> PathBuf {
    let chosen = std::env::temp_dir();
    if !trust::is_root() {
        return chosen;
    }
    let is_roots = |directory: &Path| {
        fs::lstat(directory).is_ok_and(|stat| !trust::others_can_exchange(&stat))
    };
    match open_at(CWD, &chosen, DIRECTORY, Links::Trusted).and_then(|_| Ok(chosen.canonicalize()?))
    {
        Ok(real) if real.ancestors().all(is_roots) => real,
        // Whoever needs a temporary file will say what is wrong with the directory.
        Err(Error::Io(_)) => chosen,
        _ => "/tmp".into(),
    }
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
