//! Where sessions are looked for: a session directory, or an archive.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use profile::{Notice, Whereabouts};
use rustix::fs::{FlockOperation, flock};
use tempfile::TempDir;

use crate::archive::{self, ARCHIVED_SESSION_DIR, SOURCES_MARKER};
use crate::dir::Dir;
use crate::error::IfPresent;
use crate::file::Sections;
use crate::lock::{self, Awaited, Phase, RecorderState};
use crate::rotated::is_rotated_name;
use crate::session::{LastRun, is_path};
use crate::trash::is_trash;
use crate::{CURRENT, Error, LOCAL_SESSION_DIR, PREVIOUS, Result, SAMPLES, Session, rotation};

/// opcontrol's session directory. Scripts match messages that show its last slash.
pub const SYSTEM_SESSION_DIR: &str = "/var/lib/oprofile/";

/// The most rotated sessions that a reader keeps from being deleted, since each takes a descriptor.
/// It keeps the oldest, which retention would delete first.
const MOST_HELD: usize = 32;

/// A session directory or an archive, from which sessions are read by name.
#[derive(Clone, Debug)]
pub struct SessionStore {
    session_dir: PathBuf,
    archive_root: Option<PathBuf>,
    /// Keeps an unpacked archive on disk.
    _unpacked: Option<Arc<TempDir>>,
    /// A reader waits until a running recorder has stored the samples up to this time.
    asked: SystemTime,
    pub(crate) sections: Sections,
    /// The locked directories of rotated sessions, whose JIT code a report may yet read.
    held: Arc<Mutex<BTreeMap<OsString, Dir>>>,
}

impl SessionStore {
    pub fn directory(path: impl AsRef<Path>) -> Self {
        Self {
            session_dir: path.as_ref().to_owned(),
            archive_root: None,
            _unpacked: None,
            held: Arc::default(),
            asked: SystemTime::now(),
            sections: Sections::default(),
        }
    }

    /// `oprofile_data` in the working directory if that exists, else [`SYSTEM_SESSION_DIR`].
    pub fn default_directory() -> Self {
        match std::path::absolute(LOCAL_SESSION_DIR) {
            Ok(local) if local.is_dir() => Self::directory(local),
            _ => Self::directory(SYSTEM_SESSION_DIR),
        }
    }

    /// An archive: a directory, or a `.tar.gz` file, which is unpacked for as long as the value
    /// or a clone of it lives.
    pub fn archive(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (root, unpacked) = if path.is_dir() {
            (path.to_owned(), None)
        } else {
            let unpacked = archive::unpack(path)?;
            (archive::root_in(unpacked.path()), Some(Arc::new(unpacked)))
        };
        let session_dir = archive::session_dir_in(&root);
        Ok(Self {
            session_dir: session_dir.unwrap_or_else(|| root.join(ARCHIVED_SESSION_DIR)),
            archive_root: Some(root),
            _unpacked: unpacked,
            held: Arc::default(),
            asked: SystemTime::now(),
            sections: Sections::default(),
        })
    }

    /// Makes the sessions open without their slices and labels, which is quicker.
    pub fn without_timeline(mut self) -> Self {
        self.sections.skips_timeline = true;
        self
    }

    /// Makes the sessions open with nothing but their runs, and with whether they
    /// [have samples](Session::has_samples). That is much quicker.
    pub fn with_only_runs(mut self) -> Self {
        self.sections.only_runs = true;
        self
    }

    /// Makes `current` open as of its last checkpoint, without waiting for the next.
    pub fn without_waiting(mut self) -> Self {
        self.asked = SystemTime::UNIX_EPOCH;
        self
    }

    /// Fails, with the cure, if this user may not even list the sessions.
    pub fn check_readable(&self) -> Result<()> {
        self.samples().map(drop)
    }

    /// Whether a recorder is at work here.
    pub fn is_recording(&self) -> Result<bool> {
        Ok(self.samples()?.as_ref().is_some_and(lock::has_recorder))
    }

    pub fn session_dir(&self) -> &Path {
        &self.session_dir
    }

    pub fn archive_root(&self) -> Option<&Path> {
        self.archive_root.as_deref()
    }

    /// Whether this is an archive that was made with `--sources`.
    pub fn holds_sources(&self) -> bool {
        self.archive_root.is_some() && self.session_dir.join(SOURCES_MARKER).exists()
    }

    /// The names of the sessions, in byte order.
    pub fn session_names(&self) -> Vec<String> {
        let Ok(Some(samples)) = self.samples() else {
            return Vec::new();
        };
        let names = samples.entries().unwrap_or_default().into_iter();
        names
            // A session that may not be read is listed, so that no sum lacks it in silence.
            .filter(|name| {
                !is_path(name) && (samples.has_directory(name) || samples.dir(name).is_ok())
            })
            .map(|name| name.to_string_lossy().into_owned())
            .collect()
    }

    /// Reads the session `name`, which is a path if it starts with `.` or `/`. A session that is
    /// not there is empty.
    pub fn open(&self, name: &OsStr) -> Result<Session> {
        let session = if is_path(name) {
            self.open_path(Path::new(name))
        } else if let Some(samples) = self.samples()? {
            self.open_in(&samples, name)
        } else {
            Ok(Session::empty(&self.session_dir.join(SAMPLES).join(name)))
        };
        let mut session = session.map_err(|error| self.explain(error))?;
        if let Some(root) = &self.archive_root {
            session
                .profile
                .set_whereabouts(|image| match &image.whereabouts {
                    Whereabouts::Host => Whereabouts::Archive(root.clone()),
                    in_session => in_session.clone(),
                });
        }
        Ok(session)
    }

    fn open_path(&self, path: &Path) -> Result<Session> {
        if let (Some(parent), Some(name)) = (path.parent(), path.file_name())
            && let Ok(samples) = Dir::open(parent)
        {
            return self.open_in(&samples, name);
        }
        match Dir::open(path).if_present()? {
            Some(dir) => Session::read(&dir, LastRun::IsOver, self.archive_root(), self.sections),
            None => Ok(Session::empty(path)),
        }
    }

    fn open_in(&self, samples: &Dir, mut name: &OsStr) -> Result<Session> {
        let mut recorder = RecorderState::Absent;
        if name == CURRENT {
            recorder = lock::await_recorder(samples, Awaited::SamplesUpTo(self.asked));
        } else if name == PREVIOUS {
            lock::await_recorder(samples, Awaited::Rotation);
            name = rotation::previous(samples).as_ref();
        }
        let last_run = match recorder {
            RecorderState::Absent
            | RecorderState::Stalled {
                phase: Phase::Starting,
                ..
            } => LastRun::IsOver,
            RecorderState::Live | RecorderState::Stalled { .. } => LastRun::GoesOn,
        };
        let mut session = match samples.dir_if_any(name)? {
            Some(dir) if !is_trash(name) => {
                let is_held = is_rotated_name(name)
                    && flock(&dir, FlockOperation::NonBlockingLockShared).is_ok();
                let session = Session::read(&dir, last_run, self.archive_root(), self.sections)?;
                let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
                held.extend(is_held.then(|| (name.to_owned(), dir)));
                if held.len() > MOST_HELD {
                    held.pop_last();
                }
                session
            }
            _ => Session::empty(&samples.path().join(name)),
        };
        if let RecorderState::Stalled { pid, .. } = recorder {
            let what = match last_run {
                LastRun::GoesOn => "its last checkpoint",
                LastRun::IsOver => "the profile from before it started",
            };
            session.warnings.push(Notice::warning(format!(
                "the profiler (pid {pid}) is making no progress; this is {what}"
            )));
        }
        Ok(session)
    }

    /// The session directory, unless it is missing.
    fn top(&self) -> Result<Option<Dir>> {
        let Some(root) = &self.archive_root else {
            return Dir::open(&self.session_dir).if_present();
        };
        let inside = self.session_dir.strip_prefix(root).unwrap_or(root);
        Dir::open(root)?.confined().dir_if_any(inside)
    }

    pub(crate) fn samples(&self) -> Result<Option<Dir>> {
        let open = || self.top()?.map_or(Ok(None), |top| top.dir_if_any(SAMPLES));
        open().map_err(|error| self.explain(error))
    }

    fn explain(&self, error: Error) -> Error {
        let samples = self.session_dir.join(SAMPLES);
        error.explain_refusal(self.archive_root().unwrap_or(&samples))
    }
}
