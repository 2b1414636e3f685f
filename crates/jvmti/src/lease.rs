//! How the agent knows that a recorder still wants names.
//!
//! The recorder holds a lock on a file. Unlike its process id, that shows in a container too, and
//! it ends however the recorder does.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub struct Lease(File);

impl Lease {
    /// `None` unless the file is there and locked.
    pub fn open(path: &Path) -> Option<Self> {
        let mut options = File::options();
        let file = options.read(true).custom_flags(libc::O_NONBLOCK).open(path);
        file.ok().map(Self).filter(Self::is_held)
    }

    pub fn is_held(&self) -> bool {
        matches!(self.0.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    /// Returns when the recorder has let go of the lock.
    pub fn await_end(&self) {
        while (self.0.lock_shared()).is_err_and(|error| error.kind() == ErrorKind::Interrupted) {}
    }
}
