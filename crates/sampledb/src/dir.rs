//! An open directory, through which all files of a session are reached.
//!
//! Root may work in a directory that another user owns. So each name is opened relative to a
//! descriptor, a link is followed only if it can be trusted, and nothing blocks on a FIFO.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use guard::Links;
use rustix::fs::{self, AtFlags, FileType, OFlags};
use rustix::io::Errno;

use crate::error::IfPresent;
use crate::{Error, Result};

// All of these modes are reduced by the umask.
/// For the parts of a session. The group's rights apply only in a directory that
/// [is shared](guard::is_shared), and elsewhere these two modes are like the private ones.
pub const SESSION_DIR: u32 = 0o770;
pub const SESSION_FILE: u32 = 0o660;
pub const PRIVATE_DIR: u32 = 0o700;
pub const PRIVATE_FILE: u32 = 0o600;
/// For what tells nothing about the profiled programs.
pub const PUBLIC_DIR: u32 = 0o775;
pub const PUBLIC_FILE: u32 = 0o644;

/// How deep directories are followed; each level holds a descriptor.
pub const MAX_DIRECTORY_DEPTH: usize = 256;

/// The worst event after which a file that replaced another is still whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Survives {
    ProcessDeath,
    /// This takes a sync, which can be slow.
    MachineCrash,
}

#[derive(Debug)]
pub struct Dir {
    fd: OwnedFd,
    path: PathBuf,
    links: Links,
}

impl Dir {
    /// Opens a directory that the user named, to read in it. Only its last component is under
    /// suspicion.
    pub fn open(path: &Path) -> Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Self::open_to_write(path);
        };
        let parent = guard::open_at(fs::CWD, &parent.join("."), guard::DIRECTORY, Links::Any);
        let parent = parent.map_err(|error| Error::guarded("open", path, error))?;
        Self::open_at(
            parent.as_fd(),
            name.as_ref(),
            path.components().collect(),
            Links::Trusted,
        )
    }

    /// Like [`open`](Self::open), but every component is under suspicion.
    pub fn open_to_write(path: &Path) -> Result<Self> {
        Self::open_at(fs::CWD, path, path.components().collect(), Links::Trusted)
    }

    fn open_at(parent: BorrowedFd, name: &Path, path: PathBuf, links: Links) -> Result<Self> {
        match guard::open_at(parent, name, OFlags::DIRECTORY, links) {
            Ok(fd) => Ok(Self { fd, path, links }),
            Err(error) => Err(Error::guarded("open", &path, error)),
        }
    }

    /// Like [`open_to_write`](Self::open_to_write), but makes the directory with `mode`, and its
    /// parents, if need be.
    pub fn open_or_make(path: &Path, mode: u32) -> Result<Self> {
        let made = guard::make_directory(path, mode);
        let made = made.map_err(|error| Error::guarded("create", path, error))?;
        Self::open_at(
            made.as_fd(),
            ".".as_ref(),
            path.components().collect(),
            Links::Trusted,
        )
    }

    /// The same directory, below which no link is followed at all.
    pub fn confined(self) -> Self {
        Self {
            links: Links::Never,
            ..self
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens a directory below this one, checking each component.
    pub fn dir(&self, relative: impl AsRef<Path>) -> Result<Self> {
        let mut names = relative.as_ref().iter();
        let first = self.child(names.next().unwrap_or(".".as_ref()))?;
        names.try_fold(first, |dir, name| dir.child(name))
    }

    fn child(&self, name: &OsStr) -> Result<Self> {
        let mut path = self.path.clone();
        if name != "." {
            path.push(name);
        }
        Self::open_at(self.as_fd(), name.as_ref(), path, self.links)
    }

    fn mode_here(&self, mode: u32) -> u32 {
        match mode {
            SESSION_DIR | SESSION_FILE if !guard::is_shared(self) => mode & 0o700,
            _ => mode,
        }
    }

    /// Opens the directory `name`, making it if need be.
    pub fn make_dir(&self, name: impl AsRef<Path>, mode: u32) -> Result<Self> {
        match fs::mkdirat(self, name.as_ref(), self.mode_here(mode).into()) {
            // If the caller cannot be let in, that shows with the files in the directory.
            Ok(()) if mode == PRIVATE_DIR => self
                .dir(name)
                .inspect(|new| drop(guard::let_caller_read(new))),
            Ok(()) | Err(Errno::EXIST) => self.dir(name),
            Err(errno) => Err(self.error("create", name, errno)),
        }
    }

    /// Opens a regular file for reading, and tells its size.
    pub fn file(&self, name: impl AsRef<Path>) -> Result<(File, u64)> {
        let (file, metadata) = guard::open_regular(self, name.as_ref(), self.links)
            .map_err(|error| Error::guarded("open", &self.path.join(name), error))?;
        Ok((file, metadata.len()))
    }

    /// Like [`file`](Self::file), for a path of several components.
    pub fn file_below(&self, relative: &Path) -> Result<(File, u64)> {
        let parent = self.dir(relative.parent().unwrap_or(relative))?;
        parent.file(relative.file_name().unwrap_or_default())
    }

    /// The contents of a file of at most `limit` bytes.
    pub fn read(&self, name: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>> {
        let (file, size) = self.file(&name)?;
        if size > limit {
            let problem = format!("larger than the limit of {limit} bytes");
            return Err(Error::invalid(&self.path.join(name), problem));
        }
        let mut bytes = Vec::new();
        let read = file.take(size).read_to_end(&mut bytes);
        read.map_err(|e| self.error("read", name, e))?;
        Ok(bytes)
    }

    /// Makes a new file with these contents. It fails if the name is taken, even by a link.
    pub fn create(&self, name: impl AsRef<Path>, contents: &[u8], mode: u32) -> Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let opened = fs::openat(self, name.as_ref(), flags, self.mode_here(mode).into());
        let mut file = File::from(opened.map_err(|e| self.error("create", &name, e))?);
        if let Err(error) = file.write_all(contents) {
            let _ = self.remove(&name);
            return Err(self.error("write", name, error));
        }
        Ok(file)
    }

    /// Puts a file in place of `name`, whole or not at all.
    pub fn replace(
        &self,
        name: &str,
        contents: &[u8],
        mode: u32,
        survives: Survives,
    ) -> Result<File> {
        let draft = format!(".{name}.new");
        self.remove(&draft)?;
        let file = self.create(&draft, contents, mode)?;
        if survives == Survives::MachineCrash {
            file.sync_data().map_err(|e| self.error("write", name, e))?;
        }
        self.rename(&draft, self, name)?;
        Ok(file)
    }

    /// Opens a file to add to its end, unless it is a link of either kind.
    pub fn open_to_append(&self, name: &str, mode: u32) -> Result<File> {
        guard::open_to_append(self, name.as_ref(), self.mode_here(mode))
            .map_err(|error| Error::guarded("write", &self.path.join(name), error))
    }

    pub fn has(&self, name: impl AsRef<Path>) -> bool {
        fs::statat(self, name.as_ref(), AtFlags::SYMLINK_NOFOLLOW).is_ok()
    }

    /// Whether `name` is a directory, and not merely a link to one.
    pub fn has_directory(&self, name: impl AsRef<Path>) -> bool {
        fs::statat(self, name.as_ref(), AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Directory)
    }

    pub fn rename(&self, from: impl AsRef<Path>, dir: &Dir, to: impl AsRef<Path>) -> Result<()> {
        fs::renameat(self, from.as_ref(), dir, to.as_ref())
            .map_err(|errno| self.error("rename", from, errno))
    }

    /// Removes a file, a link or a whole directory, if it is there.
    pub fn remove(&self, name: impl AsRef<Path>) -> Result<()> {
        self.remove_while(name.as_ref(), &|| true).map(drop)
    }

    /// Like [`remove`](Self::remove), but asks `goes_on` before each entry of a directory. Returns
    /// whether everything was removed.
    pub fn remove_while(&self, name: &Path, goes_on: &dyn Fn() -> bool) -> Result<bool> {
        self.remove_below(name, MAX_DIRECTORY_DEPTH * 2, goes_on)
    }

    fn remove_below(&self, name: &Path, levels: usize, goes_on: &dyn Fn() -> bool) -> Result<bool> {
        let removed = match fs::unlinkat(self, name, AtFlags::empty()) {
            Err(Errno::ISDIR) if levels > 0 => {
                // Another process may be deleting it too.
                let dir = Self::open_at(self.as_fd(), name, self.path.join(name), Links::Never);
                let Some(dir) = dir.if_present()? else {
                    return Ok(true);
                };
                for entry in dir.entries().if_present()?.unwrap_or_default() {
                    if !(goes_on() && dir.remove_below(entry.as_ref(), levels - 1, goes_on)?) {
                        return Ok(false);
                    }
                }
                fs::unlinkat(self, name, AtFlags::REMOVEDIR)
            }
            other => other,
        };
        match removed {
            Ok(()) | Err(Errno::NOENT) => Ok(true),
            Err(errno) => Err(self.error("remove", name, errno)),
        }
    }

    /// The names in the directory, in byte order.
    pub fn entries(&self) -> Result<Vec<OsString>> {
        let failed = |errno| Error::io("list", &self.path, errno);
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(self).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                names.push(name.to_owned());
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    /// Like [`dir`](Self::dir), but `None` if nothing is there, or something else than a
    /// directory.
    pub fn dir_if_any(&self, relative: impl AsRef<Path>) -> Result<Option<Self>> {
        match self.dir(relative) {
            Err(error) if error.is(ErrorKind::NotADirectory) => Ok(None),
            other => other.if_present(),
        }
    }

    pub fn error(
        &self,
        action: &'static str,
        name: impl AsRef<Path>,
        source: impl Into<std::io::Error>,
    ) -> Error {
        Error::io(action, &self.path.join(name), source)
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// A handle for names in a session directory, which need not be readable; `None` if there is no
/// such directory. Root does not follow another user's link to it.
pub fn find_session_dir(path: &Path) -> Result<Option<OwnedFd>> {
    let opened = guard::open_at(fs::CWD, path, guard::DIRECTORY, Links::Trusted);
    match opened.map_err(|error| Error::guarded("open", path, error)) {
        Err(error) if error.is(ErrorKind::NotADirectory) => Ok(None),
        other => other.if_present(),
    }
}

/// Makes and opens the directories for many files below one top. If the files come in path order,
/// each directory is opened only once.
pub struct DirCursor {
    /// The top directory, and those of the last file.
    chain: Vec<Dir>,
    /// The mode of new directories.
    mode: u32,
    /// How many files and directories the cursor has come to.
    pub names_passed: usize,
}

impl DirCursor {
    pub fn new(top: Dir, mode: u32) -> Self {
        Self {
            chain: vec![top.confined()],
            mode,
            names_passed: 0,
        }
    }

    /// The directory that is to hold the file `relative`, and the file's name there.
    pub fn parent_of<'a>(&mut self, relative: &'a Path) -> Result<(&Dir, &'a OsStr)> {
        let mut names = relative.iter();
        let file_name = names.next_back().unwrap_or_default();
        let mut depth = 0;
        for name in names {
            let is_open = |dir: &Dir| dir.path.file_name() == Some(name);
            if !self.chain.get(depth + 1).is_some_and(is_open) {
                self.chain.truncate(depth + 1);
                let dir = self.chain[depth].make_dir(name, self.mode)?;
                self.chain.push(dir);
                self.names_passed += 1;
            }
            depth += 1;
        }
        self.names_passed += 1;
        Ok((&self.chain[depth], file_name))
    }
}
