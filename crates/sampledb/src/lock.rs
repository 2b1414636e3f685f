//! One recorder at a time, and readers that wait for it no longer than they must.
//!
//! The recorder holds the [`LockFile`], and says what it is doing in a status file. It holds
//! `flock` on the status file too. The kernel releases that lock however the process ends, so a
//! status that is not locked is stale.
//!
//! Some file systems lock no files, and some versions of the tools lock only the `samples`
//! directory, so the directory is locked as well. Any reader can lock a directory, so that lock
//! keeps a recorder out only together with a status that does not end in `locked`.

use std::fs::{File, Permissions};
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::dir::{Dir, PRIVATE_FILE, PUBLIC_FILE};
use crate::lock_file::{Holder, LockFile, unlock};
use crate::{Error, Result};

const STATUS_FILE: &str = ".recorder";
/// Every status has this size, so that it replaces the last in one write, even on a full disk.
const STATUS_SIZE: usize = 64;
/// The last word of a status whose recorder has locked the file.
const LOCKED: &str = "locked";

/// How long a recorder may show no progress before a reader goes on without it.
const PATIENCE: Duration = Duration::from_secs(3);
/// A busy recorder writes checkpoints long after they began, and several in a row. If their times
/// have advanced by this much and still lag, the recorder's clock differs from the reader's.
const LONGEST_BACKLOG: Duration = Duration::from_secs(30);
/// How long a recorder waits for one that is only tidying up.
const HANDOVER: Duration = Duration::from_secs(30);
/// How long a lock can be held without a status beside it. A recorder writes its status just after
/// it takes its locks, and removes it just before it drops them.
const LONGEST_SILENCE: Duration = Duration::from_millis(500);
/// How often the status is read while waiting. A reader may have no right to the recorder's
/// process, and the session may be on NFS, so there is no descriptor to wait on.
const POLL: Duration = Duration::from_millis(4);

/// While a checkpoint is prepared, readers are told this often that the recorder is alive. That
/// ends after [`MAX_HEARTBEATS`]: the work may be stuck, as on a file server that has gone.
const HEARTBEAT: Duration = Duration::from_secs(1);
const MAX_HEARTBEATS: u16 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// `current` still holds the last recording.
    Starting,
    Sampling,
    /// All samples so far are in the profile file, but more may follow.
    Paused,
    /// The last samples have been taken, and their names may still change.
    Finishing,
    /// The profile file is final.
    Tidying,
}

const PHASES: [(Phase, &str); 5] = [
    (Phase::Starting, "starting"),
    (Phase::Sampling, "sampling"),
    (Phase::Paused, "paused"),
    (Phase::Finishing, "finishing"),
    (Phase::Tidying, "tidying"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Status {
    pid: u32,
    phase: Phase,
    /// When the last checkpoint began, in nanoseconds since 1970.
    checkpoint: u64,
    /// Rises while the next checkpoint is being worked on.
    heartbeats: u16,
    has_locked_file: bool,
}

impl Status {
    fn read(samples: &Dir) -> Option<(Self, File)> {
        let (file, _) = samples.file(STATUS_FILE).ok()?;
        let text = std::io::read_to_string((&file).take(STATUS_SIZE as u64)).ok()?;
        let mut words = text.split_whitespace();
        let (pid, phase, checkpoint) = (words.next()?, words.next()?, words.next()?);
        let status = Self {
            pid: pid.parse().ok()?,
            phase: PHASES.iter().find(|(_, name)| *name == phase)?.0,
            checkpoint: checkpoint.parse().ok()?,
            heartbeats: words.next()?.parse().ok()?,
            has_locked_file: words.next() == Some(LOCKED),
        };
        Some((status, file))
    }

    fn write(self, file: &File) -> std::io::Result<()> {
        let (pid, phase) = (self.pid, PHASES[self.phase as usize].1);
        let locked = if self.has_locked_file { LOCKED } else { "" };
        let line = format!(
            "{pid} {phase} {} {} {locked}",
            self.checkpoint, self.heartbeats
        );
        let line = format!("{line:width$}\n", width = STATUS_SIZE - 1);
        file.write_all_at(line.as_bytes(), 0)
    }

    /// The status of the recorder that works in `samples` now, if there is one.
    fn of_live_recorder(samples: &Dir) -> Option<Self> {
        let (status, file) = Self::read(samples)?;
        let locked = if status.has_locked_file {
            file.as_fd()
        } else {
            samples.as_fd()
        };
        let probe = flock(locked, FlockOperation::NonBlockingLockShared);
        unlock(locked);
        (probe == Err(Errno::WOULDBLOCK)).then_some(status)
    }
}

#[derive(Debug)]
struct StatusFile {
    file: File,
    /// The status to repeat in heartbeats, while the recorder does work that may take long.
    working: Mutex<Option<Status>>,
}

impl StatusFile {
    fn working(&self) -> MutexGuard<'_, Option<Status>> {
        self.working.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn beat_until_dropped(this: &Weak<Self>) {
        loop {
            std::thread::sleep(HEARTBEAT);
            let Some(this) = this.upgrade() else {
                return;
            };
            if let Some(status) =
                (this.working().as_mut()).filter(|s| s.heartbeats < MAX_HEARTBEATS)
            {
                status.heartbeats += 1;
                let _ = status.write(&this.file);
            }
        }
    }
}

/// A `samples` directory that this process alone may write to.
#[derive(Debug)]
pub struct Lock {
    pub samples: Dir,
    status: Arc<StatusFile>,
    has_locked_file: bool,
    heart: Once,
    _lock_file: LockFile,
}

impl Lock {
    pub fn take(samples: Dir) -> Result<Self> {
        let lock_file = await_turn(&samples, |holder| LockFile::try_take(&samples, holder))?;
        // We hold the lock file, so a recorder whose status ends in `locked` has died. Its status
        // has to go, because a reader that locked the file would make the recorder seem alive.
        if Status::read(&samples).is_some_and(|(status, _)| status.has_locked_file) {
            samples.remove(STATUS_FILE)?;
        }
        await_turn(&samples, |holder| {
            match flock(&samples, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => Ok(Some(())),
                Err(Errno::WOULDBLOCK) => Ok((holder == Holder::SeemsGone).then_some(())),
                Err(errno) => Err(Error::io("lock", samples.path(), errno)),
            }
        })?;
        samples.remove(STATUS_FILE)?;
        // The file is private until it is locked, so that no reader can lock it first.
        let status = samples.create(STATUS_FILE, b"", PRIVATE_FILE)?;
        let has_locked_file = status.try_lock().is_ok();
        // Not every file system has modes.
        let _ = status.set_permissions(Permissions::from_mode(PUBLIC_FILE));
        let lock = Self {
            samples,
            status: Arc::new(StatusFile {
                file: status,
                working: Mutex::default(),
            }),
            has_locked_file,
            heart: Once::new(),
            _lock_file: lock_file,
        };
        lock.announce(Phase::Starting, 0)?;
        Ok(lock)
    }

    /// Tells readers what the recorder is doing.
    pub fn announce(&self, phase: Phase, checkpoint: u64) -> Result<()> {
        // Whoever held the directory at the start may have let go of it.
        let _ = flock(&self.samples, FlockOperation::NonBlockingLockExclusive);
        let written = self.status(phase, checkpoint).write(&self.status.file);
        written.map_err(|error| self.samples.error("write", STATUS_FILE, error))
    }

    /// Does `work`, and meanwhile shows readers that the recorder is making progress.
    pub fn with_heartbeats<T>(&self, phase: Phase, checkpoint: u64, work: impl FnOnce() -> T) -> T {
        self.heart.call_once(|| {
            let status = Arc::downgrade(&self.status);
            // Without this thread, readers only give up sooner.
            let _ =
                std::thread::Builder::new().spawn(move || StatusFile::beat_until_dropped(&status));
        });
        *self.status.working() = Some(self.status(phase, checkpoint));
        let outcome = work();
        *self.status.working() = None;
        outcome
    }

    fn status(&self, phase: Phase, checkpoint: u64) -> Status {
        Status {
            pid: std::process::id(),
            phase,
            checkpoint,
            heartbeats: 0,
            has_locked_file: self.has_locked_file,
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.samples.remove(STATUS_FILE);
        unlock(&self.status.file);
        unlock(&self.samples);
    }
}

/// Repeats `attempt` until it succeeds, unless a recorder is in the way that is not about to end.
/// The holder of a lock seems gone once no recorder has shown itself for [`LONGEST_SILENCE`].
fn await_turn<T>(samples: &Dir, attempt: impl Fn(Holder) -> Result<Option<T>>) -> Result<T> {
    let since = Instant::now();
    let (mut last_seen, mut holder) = (since, Holder::MayBeAlive);
    loop {
        if let Some(taken) = attempt(holder)? {
            return Ok(taken);
        }
        let recorder = Status::of_live_recorder(samples);
        let may_end_soon =
            recorder.is_none_or(|status| matches!(status.phase, Phase::Finishing | Phase::Tidying));
        if !may_end_soon || since.elapsed() > HANDOVER {
            let (path, pid) = (samples.path().to_owned(), recorder.map(|status| status.pid));
            return Err(Error::InUse { path, pid });
        }
        if recorder.is_some() {
            last_seen = Instant::now();
        }
        holder = match recorder.is_none() && last_seen.elapsed() > LONGEST_SILENCE {
            true => Holder::SeemsGone,
            false => Holder::MayBeAlive,
        };
        std::thread::sleep(POLL);
    }
}

/// Whether a recorder works in `samples` now.
pub fn has_recorder(samples: &Dir) -> bool {
    Status::of_live_recorder(samples).is_some()
}

/// What a reader found of the recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecorderState {
    Absent,
    Live,
    Stalled { pid: u32, phase: Phase },
}

/// What a reader waits for.
#[derive(Clone, Copy)]
pub enum Awaited {
    /// `current` holds every sample that was taken before this moment.
    SamplesUpTo(SystemTime),
    /// A recorder that is starting has made the old `current` into `previous`.
    Rotation,
}

pub fn await_recorder(samples: &Dir, awaited: Awaited) -> RecorderState {
    let (mut last, mut progressed, mut first_checkpoint) = (None, Instant::now(), None);
    while let Some(status) = Status::of_live_recorder(samples) {
        if last.replace(status) != Some(status) {
            progressed = Instant::now();
        }
        let is_ready = match (status.phase, awaited) {
            (Phase::Starting, _) => false,
            (_, Awaited::Rotation) | (Phase::Paused | Phase::Tidying, _) => true,
            (Phase::Sampling, Awaited::SamplesUpTo(moment)) => {
                let first = *first_checkpoint.get_or_insert(status.checkpoint);
                let passed = Duration::from_nanos(status.checkpoint.abs_diff(first));
                let stored = SystemTime::UNIX_EPOCH + Duration::from_nanos(status.checkpoint);
                stored >= moment || passed > LONGEST_BACKLOG
            }
            (Phase::Finishing, _) => false,
        };
        if is_ready {
            return RecorderState::Live;
        }
        if progressed.elapsed() > PATIENCE {
            let Status { pid, phase, .. } = status;
            return RecorderState::Stalled { pid, phase };
        }
        std::thread::sleep(POLL);
    }
    RecorderState::Absent
}
