//! A file that gets its name only once it is whole.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{self, AtFlags, CWD, OFlags};

use crate::Error;
use crate::walk::{Walk, split};

/// A hidden file of mode 0600, beside the name that it is meant for. Dropping it removes it.
#[derive(Debug)]
pub struct Draft {
    pub file: File,
    directory: OwnedFd,
    hidden_name: String,
    final_name: OsString,
    path: PathBuf,
}

impl Draft {
    pub fn of(path: &Path) -> Result<Self, Error> {
        let (parent, final_name) = split(path);
        let directory = Walk::MANAGE.into_directory(CWD, parent)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let hidden_name = format!(".draft-{}-{:x}", std::process::id(), now.as_nanos());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(Self {
            file: fs::openat(&directory, &hidden_name, flags, 0o600.into())?.into(),
            path: crate::path_of(&directory).join(&hidden_name),
            directory,
            hidden_name,
            final_name: final_name.into(),
        })
    }

    /// A path of the hidden file that no other user can redirect.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the file in the place of whatever has its name, even if that is a link.
    pub fn publish(self) -> io::Result<()> {
        let directory = &self.directory;
        Ok(fs::renameat(
            directory,
            &self.hidden_name,
            directory,
            &self.final_name,
        )?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::unlinkat(&self.directory, &self.hidden_name, AtFlags::empty());
    }
}
