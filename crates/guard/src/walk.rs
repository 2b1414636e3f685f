//! Following a path one name at a time, so that root sees every link before it is followed.
//!
//! Each directory and each link is held open while it is judged and used. Exchanging a name
//! meanwhile therefore gains nothing.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

use crate::handle::{HeldName, may_pass_unopened, path_of};
use crate::trust::{self, LinkUse};
use crate::{Error, access};

/// Flags that open a directory only to reach what is in it, so that it need not be readable.
pub const DIRECTORY: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// The most links that one look-up follows, as in the kernel.
pub const MAX_LINKS: usize = 40;

/// The name at which a path ends, which need not exist.
pub struct Entry {
    pub directory: OwnedFd,
    pub name: OsString,
    /// Whether the name is a link that the kernel is to follow.
    pub is_link: bool,
}

impl Entry {
    pub fn open(&self, mut flags: OFlags, mode: u32) -> Result<OwnedFd, Errno> {
        flags.set(OFlags::NOFOLLOW, !self.is_link);
        fs::openat(
            &self.directory,
            &self.name,
            flags | OFlags::CLOEXEC,
            mode.into(),
        )
    }
}

/// How a path is followed.
#[derive(Clone, Copy)]
pub struct Walk {
    /// Whether the file at the end is going to be truncated.
    overwrites: bool,
    /// The mode for directories that are missing, if those are to be made.
    new_directories: Option<u32>,
}

/// What a name on the way turns out to be.
enum Found {
    NoLink,
    LinkForKernel,
    LinkTo(OsString),
}

impl Walk {
    pub const MANAGE: Self = Self {
        overwrites: false,
        new_directories: None,
    };
    pub const OVERWRITE: Self = Self {
        overwrites: true,
        new_directories: None,
    };

    pub fn making(self, mode: u32) -> Self {
        Self {
            new_directories: Some(mode),
            ..self
        }
    }

    /// Opens the directory `path`. An empty path stands for `start` itself.
    pub fn into_directory(self, start: impl AsFd, path: &Path) -> Result<OwnedFd, Error> {
        Ok(self.to(start, &path.join("."))?.directory)
    }

    /// Follows `path`, which is taken from `start` unless it is absolute.
    pub fn to(self, start: impl AsFd, path: &Path) -> Result<Entry, Error> {
        if path.as_os_str().is_empty() {
            return Err(Errno::NOENT.into());
        }
        let mut pending = Vec::new();
        let mut directory = begin(start, path, &mut pending)?;
        let mut links = 0;
        while let Some(name) = pending.pop() {
            let found = self.look_at(&directory, &name)?;
            if let Found::LinkTo(target) = found {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                directory = begin(directory, target.as_ref(), &mut pending)?;
                continue;
            }
            let entry = Entry {
                directory,
                name,
                is_link: matches!(found, Found::LinkForKernel),
            };
            if pending.is_empty() {
                return Ok(entry);
            }
            directory = match (self.enter(&entry), pending.last_mut()) {
                (Err(errno), Some(next)) if next != "." && may_pass_unopened(errno) => {
                    *next = Path::new(&entry.name).join(&next).into();
                    entry.directory
                }
                (entered, _) => entered?,
            };
        }
        Err(Errno::NOENT.into())
    }

    fn look_at(self, directory: &OwnedFd, name: &OsStr) -> Result<Found, Error> {
        let link = match HeldName::new(directory, name) {
            Err(Errno::NOENT) => return Ok(Found::NoLink),
            held => held?,
        };
        if !link.is_link() {
            return Ok(Found::NoLink);
        }
        // Other users keep the kernel's own rules, such as `fs.protected_symlinks`.
        if !trust::is_root() {
            return Ok(Found::LinkForKernel);
        }
        let link_use = match self.overwrites {
            true => LinkUse::Overwrite {
                directory_owner: fs::fstat(directory)?.st_uid,
            },
            false => LinkUse::Manage,
        };
        // Before Linux 3.12, `fstatfs` takes no descriptor that was opened with `O_PATH`.
        let file_system = fs::fstatfs(directory).or_else(|_| fs::statfs(path_of(directory)));
        let is_in_proc = file_system.is_ok_and(|found| found.f_type == fs::PROC_SUPER_MAGIC);
        // In a user namespace these two belong to nobody.
        let is_own_process = is_in_proc && (name == "self" || name == "thread-self");
        if !is_own_process && !trust::is_trusted(link.stat.st_uid, link_use) {
            return Err(match link_use {
                LinkUse::Overwrite { .. } => Error::UntrustedOutput(name.into()),
                _ => Error::UntrustedLink(name.into()),
            });
        }
        // Nobody can exchange a link in `/proc`, and one such as `fd/1` names no path.
        if is_in_proc {
            return Ok(Found::LinkForKernel);
        }
        let target = link.target()?.map(Found::LinkTo);
        target.ok_or_else(|| Error::ExchangeableLink(name.into()))
    }

    fn enter(self, entry: &Entry) -> Result<OwnedFd, Errno> {
        let mode = match (entry.open(DIRECTORY, 0), self.new_directories) {
            (Err(Errno::NOENT), Some(mode)) => mode,
            (opened, _) => return opened,
        };
        match fs::mkdirat(&entry.directory, &entry.name, mode.into()) {
            Ok(()) => {
                // If this fails, so it does for the files in the directory, where it is reported.
                let _ = entry
                    .open(OFlags::DIRECTORY, 0)
                    .map(access::let_caller_read);
            }
            Err(Errno::EXIST) => {}
            Err(errno) => return Err(errno),
        }
        entry.open(DIRECTORY, 0)
    }
}

/// Puts the names of `path` on top of `pending`, and opens the directory of the first.
fn begin(start: impl AsFd, path: &Path, pending: &mut Vec<OsString>) -> Result<OwnedFd, Errno> {
    // `Path` drops a final `/` or `.`, which demands a directory.
    let last = path
        .as_os_str()
        .as_bytes()
        .rsplit(|&byte| byte == b'/')
        .next();
    if matches!(last, Some(b"" | b".")) {
        pending.push(".".into());
    }
    pending.extend(names_last_first(path));
    let first = if path.is_absolute() { "/" } else { "." };
    fs::openat(start, first, DIRECTORY, Mode::empty())
}

pub fn names_last_first(path: &Path) -> impl Iterator<Item = OsString> {
    let is_name = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    let parts = path.components().rev().filter(is_name);
    parts.map(|part| part.as_os_str().to_owned())
}

/// Divides `path` before its last name, which keeps any `/` after it.
pub fn split(path: &Path) -> (&Path, &Path) {
    let bytes = path.as_os_str().as_bytes();
    let parent = path.parent().unwrap_or(Path::new(""));
    let mut last = &bytes[parent.as_os_str().len()..];
    while let (false, [b'/', rest @ ..]) = (parent.as_os_str().is_empty(), last) {
        last = rest;
    }
    (parent, Path::new(OsStr::from_bytes(last)))
}
