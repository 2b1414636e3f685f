//! Deleting old sessions and trees without making anything wait.
//!
//! A tree can have tens of thousands of files, and some disks take a minute to delete them. So it
//! is only renamed to a hidden name in `samples`, and a thread deletes it from there. What is left
//! when the process ends is deleted by the next one that writes in the directory.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use profile::Notice;

use crate::Result;
use crate::dir::Dir;

const PREFIX: &str = ".deleted-";

/// How long deleting goes on after all other work is done.
const GRACE: Duration = Duration::from_millis(200);
/// However slow the disk is, each process deletes this many files and directories.
const MIN_DELETIONS: usize = 32;
/// Beyond this many undeleted items, a process also deletes as many files as it has written, so
/// that a series of short recordings cannot fill the disk.
const MAX_BACKLOG: usize = 4;

/// Whether the entry `name` of `samples` waits to be deleted.
pub fn is_trash(name: &OsStr) -> bool {
    name.as_bytes().starts_with(PREFIX.as_bytes())
}

/// What waits to be deleted in one `samples` directory. Dropping the value ends the deleting.
#[derive(Debug)]
pub struct Trash {
    sweeper: Arc<Sweeper>,
    /// Started once there is something to delete.
    thread: Mutex<Option<SweepingThread>>,
    /// How many files and directories the last tree of this process has.
    pub written: usize,
}

#[derive(Debug)]
struct SweepingThread {
    wake_up: Sender<()>,
    handle: JoinHandle<()>,
}

/// Deleting ends once this time has passed and this many deletions have been made.
#[derive(Debug)]
struct Deadline {
    time: Instant,
    deletions: usize,
}

#[derive(Debug, Default)]
struct Failures {
    /// The items that could not be deleted, and are not tried again.
    items: BTreeSet<OsString>,
    untold: Vec<Notice>,
}

#[derive(Debug)]
struct Sweeper {
    samples: Dir,
    deletions: AtomicUsize,
    end: OnceLock<Deadline>,
    failures: Mutex<Failures>,
}

impl Trash {
    pub fn new(samples: Dir) -> Self {
        Self {
            sweeper: Arc::new(Sweeper {
                samples,
                deletions: AtomicUsize::new(0),
                end: OnceLock::new(),
                failures: Mutex::default(),
            }),
            thread: Mutex::default(),
            written: 0,
        }
    }

    /// Takes `name` out of `dir` at once, if it is there, and has it deleted.
    pub fn discard(&self, dir: &Dir, name: &str) -> Result<()> {
        if !dir.has(name) || matches!(dir.remove_while(name.as_ref(), &|| false), Ok(true)) {
            return Ok(());
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let hidden = format!("{PREFIX}{:020}-{}", now.as_nanos(), std::process::id());
        if dir.rename(name, &self.sweeper.samples, hidden).is_err() {
            // On a full disk there may be no room even for a new name.
            return dir.remove(name);
        }
        self.start_deleting();
        Ok(())
    }

    /// Has the whole trash deleted, including what other processes have left in it.
    pub fn start_deleting(&self) {
        let mut thread = lock(&self.thread);
        if thread.is_none() && !self.sweeper.items().is_empty() {
            let (sweeper, (wake_up, wake_ups)) = (self.sweeper.clone(), mpsc::channel());
            let work = move || wake_ups.iter().for_each(|()| sweeper.sweep());
            match std::thread::Builder::new().spawn(work) {
                Ok(handle) => *thread = Some(SweepingThread { wake_up, handle }),
                Err(_) => self.sweeper.sweep(),
            }
        }
        if let Some(thread) = &*thread {
            let _ = thread.wake_up.send(());
        }
    }

    /// Runs `write`. If the disk is full, it deletes everything first and tries once more.
    pub fn making_room<T>(&self, mut write: impl FnMut() -> Result<T>) -> Result<T> {
        match write() {
            Err(error) if error.is_full_disk() => {
                self.sweeper.sweep();
                write().map_err(|_| error)
            }
            other => other,
        }
    }

    pub fn take_warnings(&self) -> Vec<Notice> {
        std::mem::take(&mut lock(&self.sweeper.failures).untold)
    }

    /// Lets the deleting go on for a moment, and then ends it.
    pub fn close(&mut self) {
        if let Some(SweepingThread { wake_up, handle }) = lock(&self.thread).take() {
            let has_backlog = self.sweeper.items().len() > MAX_BACKLOG;
            let deletions = MIN_DELETIONS + if has_backlog { self.written } else { 0 };
            let _ = self.sweeper.end.set(Deadline {
                time: Instant::now() + GRACE,
                deletions,
            });
            drop(wake_up);
            let _ = handle.join();
        }
    }
}

impl Drop for Trash {
    fn drop(&mut self) {
        self.close();
    }
}

impl Sweeper {
    /// The items to delete, newest first, so that a small session does not queue behind a large one.
    fn items(&self) -> Vec<OsString> {
        let names = self.samples.entries().unwrap_or_default().into_iter();
        let failed = &lock(&self.failures).items;
        let is_wanted = |name: &OsString| is_trash(name) && !failed.contains(name);
        names.rev().filter(is_wanted).collect()
    }

    fn sweep(&self) {
        let goes_on = || {
            let done = self.deletions.fetch_add(1, Ordering::Relaxed);
            let end = self.end.get();
            end.is_none_or(|end| done < end.deletions || Instant::now() < end.time)
        };
        for item in self.items() {
            match self.samples.remove_while(item.as_ref(), &goes_on) {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => {
                    let path = self.samples.path().join(&item);
                    let cure = format!(
                        "{} holds only old samples, and can be deleted",
                        path.display()
                    );
                    let mut failures = lock(&self.failures);
                    failures.items.insert(item);
                    failures
                        .untold
                        .push(Notice::warning(error.to_string()).with_cure(cure));
                }
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dir::{SESSION_DIR, SESSION_FILE};

    /// The files that are left of an item of 100, after a sweep whose time is up at once.
    fn left_after(deletions: usize) -> usize {
        let scratch = tempfile::tempdir().unwrap();
        let samples = Dir::open(scratch.path()).unwrap();
        let item = samples.make_dir(format!("{PREFIX}1"), SESSION_DIR).unwrap();
        for file in 0..100 {
            item.create(file.to_string(), b"", SESSION_FILE).unwrap();
        }
        let trash = Trash::new(samples);
        trash
            .sweeper
            .end
            .set(Deadline {
                time: Instant::now(),
                deletions,
            })
            .unwrap();
        trash.sweeper.sweep();
        assert_eq!(trash.take_warnings(), []);
        item.entries().unwrap().len()
    }

    #[test]
    fn when_the_time_is_up_only_the_deletions_that_are_owed_are_made() {
        assert_eq!([0, 30, 500].map(left_after), [100, 70, 0]);
    }
}
