//! A file that gives only the bytes which it had when it was opened.
//!
//! `cp` and linkers overwrite files in place. A mapping of such a file would change under its
//! reader, or end the program with SIGBUS. So files are read, and each read is followed by a look
//! at the file's size and times. The kernel sets those before it changes a byte.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use elf::ReadAt;
use guard::{ResolvedPath, RootedPath};
use rustix::time::{ClockId, clock_gettime};

use crate::descriptors;
use crate::problem::{Problem, ProblemLog};

const CHANGED: &str = "the file changed while it was being read";
/// The kernel's coarse clock ticks at least every 10 ms.
const MAX_WAITS_OF_1_MS: usize = 20;

pub(crate) struct CheckedFile {
    /// The file's path, which is free of links.
    pub location: RootedPath,
    /// The file's state when it was opened.
    pub metadata: Metadata,
    /// The descriptor, for as long as [`descriptors`] keeps it.
    open: Mutex<Weak<File>>,
    log: ProblemLog,
}

impl CheckedFile {
    /// Opens `target`, within [`descriptors::using`]. Reads that fail later are noted in `log`.
    pub fn open(target: ResolvedPath, log: &ProblemLog) -> io::Result<Self> {
        let file = Arc::new(target.open()?);
        let metadata = file.metadata()?;
        wait_for_later_time(&metadata);
        Ok(Self {
            location: target.place,
            metadata,
            open: Mutex::new(descriptors::keep(&file)),
            log: log.clone(),
        })
    }

    /// Checks that another program, given the path, would still get the same bytes.
    pub fn check_path(&self) -> Result<(), Problem> {
        let checked = descriptors::using(|| self.check(&self.reopen()?));
        checked.map_err(|error| self.log.note_unreadable(self.location.path(), &error))
    }

    fn file(&self) -> io::Result<Arc<File>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = open.upgrade() {
            return Ok(file);
        }
        let file = Arc::new(self.reopen()?);
        *open = descriptors::keep(&file);
        Ok(file)
    }

    fn reopen(&self) -> io::Result<File> {
        match self.location.follow().and_then(|target| target.open()) {
            Err(error) if !descriptors::is_shortage(&error) => Err(io::Error::other(CHANGED)),
            opened => opened,
        }
    }

    fn check(&self, file: &File) -> io::Result<()> {
        let (then, now) = (&self.metadata, &file.metadata()?);
        let contents = |m: &Metadata| (m.dev(), m.ino(), m.len(), m.mtime(), m.mtime_nsec());
        // `cp -p` restores the modification time, but not the change time. Deleting the file, or
        // renaming another over it, also sets the change time, and leaves the bytes as they were.
        let is_untouched = change_time(now) == change_time(then) || now.nlink() == 0;
        if contents(now) == contents(then) && is_untouched {
            return Ok(());
        }
        Err(io::Error::other(CHANGED))
    }
}

impl ReadAt for CheckedFile {
    fn read_range(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        let read = descriptors::using(|| {
            let file = self.file()?;
            let bytes = (&*file).read_range(offset, size);
            self.check(&file).and(bytes)
        });
        // Callers tell of a lack of memory themselves, with the name of the section.
        read.inspect_err(|error| {
            if error.kind() != io::ErrorKind::OutOfMemory {
                self.log.note_unreadable(self.location.path(), error);
            }
        })
    }
}

impl Drop for CheckedFile {
    fn drop(&mut self) {
        descriptors::release(self.open.get_mut().unwrap_or_else(PoisonError::into_inner));
    }
}

fn change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// File times come from a coarse clock, so a write in the same tick as the last one would not show.
// A 32-bit host has narrower fields.
#[allow(clippy::useless_conversion)]
fn wait_for_later_time(metadata: &Metadata) {
    let changed = change_time(metadata);
    for _ in 0..MAX_WAITS_OF_1_MS {
        let now = clock_gettime(ClockId::RealtimeCoarse);
        let now = (i64::from(now.tv_sec), i64::from(now.tv_nsec));
        // A time far ahead is that of a file server's clock, which waiting does not help.
        if now > changed || changed.0 > now.0 + 1 {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
