//! A session directory that has been checked and locked, but whose profiles are untouched.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use profile::{Event, Notice, Profile};

use crate::dir::{Dir, PUBLIC_DIR, PUBLIC_FILE, SESSION_FILE, Survives};
use crate::error::IfPresent;
use crate::file::{MAX_EVENTS, MAX_RUNS, Sections};
use crate::lock::Lock;
use crate::rotation::{self, OldCurrent};
use crate::session::{LastRun, is_path};
use crate::trash::Trash;
use crate::tree::abi::{self, ABI};
use crate::{CURRENT, Error, LOCAL_SESSION_DIR, Result, Session, modes, rotated, sharing};

/// The sole right to write in a session directory. It ends when the value is dropped.
#[derive(Debug)]
pub struct Claim {
    session_dir: PathBuf,
    top: Dir,
    pub(crate) lock: Lock,
    /// Dropped after the lock, so that the next recorder does not wait for the deleting.
    pub(crate) trash: Trash,
}

impl Claim {
    /// Takes `session_dir`, or else `oprofile_data` in the working directory, making it if need
    /// be.
    pub fn new(session_dir: Option<&Path>) -> Result<Self> {
        Self::take(session_dir, |_, _| {})
    }

    /// `discard_more` is called if the disk has no room for the lock, even once the trash is gone.
    pub(crate) fn take(
        session_dir: Option<&Path>,
        discard_more: impl FnOnce(&Dir, &Trash),
    ) -> Result<Self> {
        let local = Path::new(LOCAL_SESSION_DIR);
        let session_dir = match session_dir {
            Some(path) => path.to_owned(),
            None => std::path::absolute(local).map_err(|e| Error::io("find", local, e))?,
        };
        let top = Dir::open_or_make(&session_dir, PUBLIC_DIR)?;
        let samples = sharing::make_samples(&top)?;
        let trash = Trash::new(samples.dir(".")?);
        let take_lock = || trash.making_room(|| Lock::take(samples.dir(".")?));
        let lock = match take_lock() {
            // No recorder is at work here, or its lock would have been the obstacle.
            Err(error) if error.is_full_disk() => {
                discard_more(&samples, &trash);
                take_lock()?
            }
            other => other?,
        };
        Ok(Self {
            lock,
            trash,
            session_dir,
            top,
        })
    }

    pub fn session_dir(&self) -> &Path {
        &self.session_dir
    }

    /// The session directory, for files that its owner keeps beside the samples.
    pub fn directory(&self) -> BorrowedFd<'_> {
        self.top.as_fd()
    }

    /// Opens `samples/<name>` for appending.
    pub fn open_log(&self, name: &str) -> Result<File> {
        let log = self.lock.samples.open_to_append(name, SESSION_FILE)?;
        // If this fails, so it does for the session, where it is reported.
        let _ = guard::let_caller_read(&log);
        Ok(log)
    }

    /// Empties `current`. If deleting its files takes long, later recordings finish that.
    pub fn reset(&self) -> Result<()> {
        rotation::rotate(
            &self.lock.samples,
            &self.trash,
            OldCurrent::IsDropped,
            |_| Ok(()),
        )
    }

    /// Renames `current`, and tells whether there was one.
    pub fn save_as(&self, name: &OsStr) -> Result<bool> {
        self.check_new_name(name)?;
        let samples = &self.lock.samples;
        Ok(samples
            .rename(CURRENT, samples, name)
            .if_present()?
            .is_some())
    }

    /// Gives the `current` of an earlier recorder its name by time. Unless that recorder rotated
    /// too, retention never deletes it.
    pub fn close_current(&self) -> Result<()> {
        self.trash
            .making_room(|| rotated::close_current(&self.lock.samples))
    }

    pub(crate) fn check_new_name(&self, name: &OsStr) -> Result<()> {
        let path = self.lock.samples.path().join(name);
        if name.is_empty() || is_path(name) || name.as_bytes().contains(&b'/') {
            let problem = "a session's name cannot be empty, start with a dot or hold a slash";
            return Err(Error::invalid(&path, problem));
        }
        if self.lock.samples.has(name) {
            return Err(Error::SessionExists(path));
        }
        Ok(())
    }

    /// The profile that `--append` would add to. A profile that cannot be read whole is an error,
    /// because appending would lose the rest for good.
    pub fn current(&self) -> Result<Profile> {
        self.current_for(&[])
    }

    /// Checks that samples of `events` can be appended to `current`, and changes nothing. An event
    /// that differs from a stored one only in its user and kernel modes cannot.
    pub fn check_append(&self, events: &[Event]) -> Result<()> {
        self.current_for(events).map(drop)
    }

    /// `current`, ready for samples of `events` to be added to it.
    pub(crate) fn current_for(&self, events: &[Event]) -> Result<Profile> {
        let Some(dir) = self.lock.samples.dir_if_any(CURRENT)? else {
            return Ok(Profile::default());
        };
        let session = Session::read(&dir, LastRun::IsOver, None, Sections::default())?;
        if let Some(obstacle) = obstacle_to_appending(&session, events) {
            let problem = format!("cannot add to this session, because {obstacle}");
            return Err(Error::invalid(dir.path(), problem));
        }
        let mut profile = Cow::Owned(session.profile);
        modes::adopt(&mut profile, events);
        Ok(profile.into_owned())
    }

    /// Unlocks the directory, ends the deleting of old sessions, and returns the warnings of that.
    pub(crate) fn release(mut self) -> Vec<Notice> {
        drop(self.lock);
        self.trash.close();
        self.trash.take_warnings()
    }

    pub(crate) fn write_abi(&self) -> Result<()> {
        let text = abi::native_text();
        let old = self.top.read(ABI, text.len() as u64);
        if old.ok().as_deref() != Some(text.as_bytes()) {
            self.top
                .replace(ABI, text.as_bytes(), PUBLIC_FILE, Survives::ProcessDeath)?;
        }
        Ok(())
    }
}

fn obstacle_to_appending(session: &Session, events: &[Event]) -> Option<String> {
    let profile = &session.profile;
    let is_new = |new: &&Event| !profile.events().any(|(_, old)| old.measures_same_as(new));
    let obstacle = match session.warnings.first() {
        Some(warning) if session.is_damaged => format!("it cannot be read whole ({warning})"),
        _ if let Some(tag) = session.sections.unknown => {
            format!("a newer oprofile-rs wrote a section (type {tag}) that this one would lose")
        }
        _ if profile.runs.len() >= MAX_RUNS => format!("it holds {MAX_RUNS} runs"),
        _ if profile.events().len() + events.iter().filter(is_new).count() > MAX_EVENTS => {
            format!("it would hold more than {MAX_EVENTS} events")
        }
        _ => {
            let refusal = |new| Some(modes::refusal(modes::conflict(session, new)?, new));
            return events.iter().find_map(refusal);
        }
    };
    Some(format!("{obstacle}; start a new one"))
}
