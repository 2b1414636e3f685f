//! Paths that are resolved below a directory as if it were `/`, so that no name or link in an
//! archive or a container leads out of it. Only regular files are ever opened.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use crate::handle::may_pass_unopened;
use crate::trust::{self, LinkUse};
use crate::walk::{DIRECTORY, MAX_LINKS, names_last_first};
use crate::{Error, Links};

/// A path below a root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RootedPath {
    pub root: PathBuf,
    pub inside: PathBuf,
}

/// The file or directory that a [`RootedPath`] leads to.
#[derive(Debug)]
pub struct ResolvedPath {
    /// The path, which is absolute and free of links and `..`.
    pub place: RootedPath,
    directory: OwnedFd,
    name: OsString,
    stat: Stat,
    link_owners: Vec<u32>,
}

impl RootedPath {
    pub fn new(root: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            inside: inside.into(),
        }
    }

    /// A path of this machine, which the user or a trusted program gave.
    pub fn on_host(path: &Path) -> Self {
        Self::new("/", std::path::absolute(path).unwrap_or(path.to_owned()))
    }

    /// The path on this machine. Only a resolved path is sure to stay below the root.
    pub fn path(&self) -> PathBuf {
        self.root
            .join(self.inside.strip_prefix("/").unwrap_or(&self.inside))
    }

    /// The path of `name`, taken from this file's directory unless it is absolute.
    pub fn beside(&self, name: impl AsRef<Path>) -> Self {
        let directory = self.inside.parent().unwrap_or(Path::new("/"));
        Self::new(&self.root, directory.join(name))
    }

    /// Resolves the path. It walks by descriptor, so swapping a directory for a link meanwhile
    /// gains nothing.
    pub fn follow(&self) -> io::Result<ResolvedPath> {
        let open_root = || rustix::fs::open(&self.root, DIRECTORY, Mode::empty());
        let mut directory = open_root()?;
        let mut inside = PathBuf::from("/");
        // The way on from `directory`, through directories that could not be opened.
        let mut unopened = PathBuf::new();
        let mut link_owners = Vec::new();
        let mut pending: Vec<OsString> = names_last_first(&self.inside).collect();
        loop {
            let name = pending.pop().unwrap_or_else(|| ".".into());
            if name == ".." {
                // The kernel's `..` would leave the root if the directory had been moved out.
                inside.pop();
                unopened.clear();
                pending.extend(names_last_first(&inside));
                (directory, inside) = (open_root()?, "/".into());
                continue;
            }
            let way = unopened.join(&name);
            let stat = rustix::fs::statat(&directory, &way, AtFlags::SYMLINK_NOFOLLOW)?;
            if FileType::from_raw_mode(stat.st_mode) == FileType::Symlink {
                link_owners.push(stat.st_uid);
                if link_owners.len() > MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let link = rustix::fs::readlinkat(&directory, &way, Vec::new())?;
                let link = Path::new(OsStr::from_bytes(link.as_bytes()));
                if link.is_absolute() {
                    unopened.clear();
                    (directory, inside) = (open_root()?, "/".into());
                }
                pending.extend(names_last_first(link));
                continue;
            }
            if name != "." {
                inside.push(&name);
            }
            if pending.is_empty() {
                return Ok(ResolvedPath {
                    place: Self::new(&self.root, inside),
                    directory,
                    name: way.into(),
                    stat,
                    link_owners,
                });
            }
            let flags = DIRECTORY | OFlags::NOFOLLOW;
            (directory, unopened) = match rustix::fs::openat(&directory, &way, flags, Mode::empty())
            {
                Err(errno) if may_pass_unopened(errno) => (directory, way),
                opened => (opened?, PathBuf::new()),
            };
        }
    }
}

impl ResolvedPath {
    pub fn is_directory(&self) -> bool {
        FileType::from_raw_mode(self.stat.st_mode) == FileType::Directory
    }

    /// Whether the way here took another user's link to a file that is not that user's.
    pub fn is_planted(&self) -> bool {
        let file_owner = self.stat.st_uid;
        let is_trusted = |&owner| trust::is_trusted(owner, LinkUse::Read { file_owner });
        !self.link_owners.iter().all(is_trusted)
    }

    /// Whether root came here by a planted link. Then the file may be used only if its build-id,
    /// or its size and time, show that it is the one that was looked for.
    pub fn may_mislead_root(&self) -> bool {
        self.is_planted() && trust::is_root()
    }

    pub fn open_directory(&self) -> io::Result<OwnedFd> {
        let flags = DIRECTORY | OFlags::NOFOLLOW;
        Ok(rustix::fs::openat(
            &self.directory,
            &self.name,
            flags,
            Mode::empty(),
        )?)
    }

    /// Opens the file for reading if it is a regular file.
    pub fn open(&self) -> io::Result<File> {
        // Merely opening a device can have effects, so the type is checked before and after.
        if FileType::from_raw_mode(self.stat.st_mode) == FileType::RegularFile {
            match crate::open_regular(&self.directory, self.name.as_ref(), Links::Never) {
                Ok((file, _)) => return Ok(file),
                Err(Error::Io(error)) => return Err(error),
                Err(_) => {}
            }
        }
        Err(io::Error::other("it is not a regular file"))
    }
}
