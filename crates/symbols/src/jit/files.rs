//! Opens JIT files, which lie where anyone can put a link, a FIFO or a forgery in their place.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use guard::DIRECTORY;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, openat, statat, unlinkat};
use rustix::io::Errno;

/// Where agents put their dumps below `/tmp`: OProfile's place, and the one that our agents
/// use when another user has closed the first to them.
pub fn agent_dumps(pid: u32) -> [PathBuf; 2] {
    [
        format!(".oprofile/jitdump/{pid}.dump").into(),
        format!(".oprofile-{pid}.dump").into(),
    ]
}

/// Where a perf map lies below `/tmp`.
pub fn perf_map(pid: u32) -> PathBuf {
    format!("perf-{pid}.map").into()
}

pub fn open_directory(path: impl AsRef<Path>) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path.as_ref(), DIRECTORY, Mode::empty())?)
}

pub fn is_same_file(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}

/// A name in a directory that was reached without following a link.
pub struct DirectoryEntry {
    directory: OwnedFd,
    name: OsString,
    pub stat: Stat,
}

impl DirectoryEntry {
    /// `None` if there is nothing at `path` below `base`.
    pub fn find(base: OwnedFd, path: &Path) -> io::Result<Option<Self>> {
        let mut names = path.components().filter_map(|part| match part {
            Component::Normal(name) => Some(name),
            _ => None,
        });
        let name = names.next_back().unwrap_or_default().to_owned();
        let entry = names
            .try_fold(base, |directory, name| {
                openat(directory, name, DIRECTORY | OFlags::NOFOLLOW, Mode::empty())
            })
            .and_then(|directory| {
                Ok(Self {
                    stat: statat(&directory, &name, AtFlags::SYMLINK_NOFOLLOW)?,
                    directory,
                    name,
                })
            });
        match entry {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => Ok(None),
            entry => Ok(Some(entry?)),
        }
    }

    /// Opens the entry if it is a plain file with no other name.
    pub fn open(&self) -> io::Result<File> {
        if FileType::from_raw_mode(self.stat.st_mode) != FileType::RegularFile {
            return Err(io::Error::other("it is not a regular file"));
        }
        if self.stat.st_nlink > 1 {
            return Err(io::Error::other("it is a hard link"));
        }
        // The file may have been exchanged since it was looked at.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = openat(&self.directory, &self.name, flags, Mode::empty())?;
        let opened = rustix::fs::fstat(&file)?;
        let is_unchanged = (opened.st_uid, opened.st_mode) == (self.stat.st_uid, self.stat.st_mode);
        if !is_same_file(&opened, &self.stat) || !is_unchanged {
            return Err(io::Error::other("it was replaced while it was opened"));
        }
        Ok(file.into())
    }

    pub fn remove(&self) -> io::Result<()> {
        Ok(unlinkat(&self.directory, &self.name, AtFlags::empty())?)
    }
}
