//! The file whose `flock` keeps a second recorder out.
//!
//! Whoever can open a file can lock it, so this one is for its owner only, and is there only while
//! it is in use or after a crash. Nobody gets hold of it without the right to write the session.

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsFd;

use rustix::fs::{AtFlags, FlockOperation, flock, fstat, statat};
use rustix::io::Errno;

use crate::Result;
use crate::dir::{Dir, PRIVATE_FILE};

const LOCK_FILE: &str = ".lock";

/// What is known of the process that holds a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    MayBeAlive,
    SeemsGone,
}

#[derive(Debug)]
pub struct LockFile {
    samples: Dir,
    file: File,
}

impl LockFile {
    /// Locks the file, or returns `None` if someone else holds it. Another user's file cannot be
    /// opened to find out, so it counts as held until its `holder` seems gone.
    pub fn try_take(samples: &Dir, holder: Holder) -> Result<Option<Self>> {
        let file = match samples.open_to_append(LOCK_FILE, PRIVATE_FILE) {
            Err(error) if error.is(ErrorKind::PermissionDenied) && samples.has(LOCK_FILE) => {
                if holder == Holder::SeemsGone {
                    samples.remove(LOCK_FILE)?;
                }
                return Ok(None);
            }
            file => file?,
        };
        // Some network file systems lock no files. There the directory's lock has to do.
        if flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
            return Ok(None);
        }
        // Its last holder may have removed it since it was opened.
        let held = fstat(&file).map_err(|errno| samples.error("lock", LOCK_FILE, errno))?;
        let named = statat(samples, LOCK_FILE, AtFlags::SYMLINK_NOFOLLOW);
        if !named.is_ok_and(|named| named.st_ino == held.st_ino) {
            return Ok(None);
        }
        let samples = samples.dir(".")?;
        Ok(Some(Self { samples, file }))
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = self.samples.remove(LOCK_FILE);
        unlock(&self.file);
    }
}

/// Releases a lock. Closing the file is not enough: a child that was forked meanwhile shares it.
pub fn unlock(file: impl AsFd) {
    let _ = flock(file, FlockOperation::Unlock);
}
