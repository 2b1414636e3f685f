//! The process's dump file, in a `/tmp` that it shares with other users.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::fs::{AtFlags, Mode, OFlags, fchmod, mkdirat, open, openat, statat, unlinkat};
use rustix::io::Errno;

use crate::record::{DumpRecord, header};

pub struct Dump {
    file: File,
    /// The device and the inode.
    identity: (u64, u64),
    /// The end of the last whole record.
    len: u64,
    pid: u32,
}

impl Dump {
    pub fn create() -> io::Result<Self> {
        let mut dump = Self::create_empty()?;
        dump.write(&header())?;
        Ok(dump)
    }

    /// Whether our descriptor is still the dump's. A program that closes all its descriptors may
    /// have put the number to another use.
    pub fn is_open(&self) -> bool {
        identity(&self.file).is_ok_and(|identity| identity == self.identity)
    }

    pub fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.nlink() == 0)
    }

    pub fn append(&mut self, record: DumpRecord) -> io::Result<()> {
        if !self.is_open() {
            return Err(Errno::BADF.into());
        }
        // A forked child has its parent's code, but what it compiles next is its own.
        if self.pid != std::process::id() {
            *self = self.copy()?;
        }
        self.write(&record.finish()?)
    }

    /// A new dump of this process, with the same records.
    pub fn copy(&self) -> io::Result<Self> {
        let mut copy = Self::create_empty()?;
        let mut buffer = vec![0; 64 << 10];
        while copy.len < self.len {
            let len = (self.len - copy.len).min(buffer.len() as u64) as usize;
            self.file.read_exact_at(&mut buffer[..len], copy.len)?;
            copy.write(&buffer[..len])?;
        }
        Ok(copy)
    }

    /// Deletes the file. A recorder that has it open can still read it.
    pub fn delete(self) {
        if !self.is_open() {
            // The descriptor's number is no longer ours to close.
            return std::mem::forget(self);
        }
        let _ = in_dump_directory(std::process::id(), |directory, name| {
            let found = statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
            match (found.st_dev, found.st_ino) == self.identity {
                true => Ok(unlinkat(directory, name, AtFlags::empty())?),
                false => Err(Errno::NOENT.into()),
            }
        });
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Err(error) = self.file.write_all_at(bytes, self.len) {
            // On a full disk, half a record would hide all that follow it.
            let _ = self.file.set_len(self.len);
            return Err(error);
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    fn create_empty() -> io::Result<Self> {
        let pid = std::process::id();
        let file = in_dump_directory(pid, create_file)?;
        Ok(Self {
            identity: identity(&file)?,
            file,
            len: 0,
            pid,
        })
    }
}

/// Calls `work` with a directory and a name for the dump of `pid`: OProfile's, and if that fails
/// ours. OProfile's library leaves its directories closed to all but their first user.
fn in_dump_directory<T>(pid: u32, work: impl Fn(&OwnedFd, &str) -> io::Result<T>) -> io::Result<T> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let tmp = open("/tmp", flags, Mode::empty())?;
    shared_directory(&tmp, ".oprofile")
        .and_then(|directory| shared_directory(&directory, "jitdump"))
        .and_then(|directory| work(&directory, &format!("{pid}.dump")))
        .or_else(|_| work(&tmp, &format!(".oprofile-{pid}.dump")))
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|file| (file.dev(), file.ino()))
}

/// Opens a directory that is no link. A new one gets the permissions of `/tmp`.
fn shared_directory(parent: &OwnedFd, name: &str) -> io::Result<OwnedFd> {
    let mode = Mode::from_raw_mode(0o1777);
    let is_new = mkdirat(parent, name, mode).is_ok();
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let directory = openat(parent, name, flags, Mode::empty())?;
    if is_new {
        fchmod(&directory, mode)?;
    }
    Ok(directory)
}

/// Makes a new file. One that is there already is never written to: it may be another user's.
fn create_file(directory: &OwnedFd, name: &str) -> io::Result<File> {
    let _ = unlinkat(directory, name, AtFlags::empty());
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(openat(directory, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}
