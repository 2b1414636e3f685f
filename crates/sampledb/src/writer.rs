//! A recording on its way to disk. After each call the profile file is one that can be read.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use profile::{Image, Profile, Rewrite};

use crate::dir::{Dir, SHARED_FILE};
use crate::file::ChecksumChain;
use crate::lock::Phase;
use crate::log::{self, LogFigures};
use crate::rotation::{self, OldCurrent};
use crate::{CURRENT, Claim, PROFILE_FILE, Result, jit, publish};

/// The file is rewritten as one block when it has grown to this many times its size as one
/// block, and by at least the slack. So rewriting costs a constant share of the appending.
const GROWTH: usize = 4;
const SLACK: usize = 256 << 10;

/// A file that replaces another can be empty after a crash unless it was synced first. That is
/// worth its time only if the old one holds more work than this.
const WORTH_SYNCING: Duration = Duration::from_secs(10);

/// While a checkpoint is prepared, readers are told this often that the recorder is alive. That
/// ends after [`MAX_HEARTBEATS`]: the work may be stuck, as on a file server that has gone.
const HEARTBEAT: Duration = Duration::from_millis(500);
const MAX_HEARTBEATS: u16 = 60;

/// The profile file, open at its end.
#[derive(Debug)]
struct Journal {
    file: File,
    chain: ChecksumChain,
    /// How much may still be appended before it is rewritten.
    room: usize,
}

impl Journal {
    fn write(session: &Dir, profile: &Profile, sync: bool) -> Result<Self> {
        let (bytes, chain) = ChecksumChain::start(profile);
        Ok(Self {
            file: session.replace(PROFILE_FILE, &bytes, SHARED_FILE, sync)?,
            chain,
            room: bytes.len() * (GROWTH - 1) + SLACK,
        })
    }
}

/// Writes the session `current`, and keeps the sum of all its checkpoints in memory.
#[derive(Debug)]
pub struct SessionWriter {
    claim: Claim,
    session: Dir,
    classic: bool,
    profile: Profile,
    /// `None` while the file lags behind `profile`, or ends in a write that failed.
    journal: Option<Journal>,
    /// What the session held before this recording.
    before: LogFigures,
    holds_earlier_runs: bool,
    since: Instant,
    is_paused: bool,
    warnings: Vec<String>,
}

impl Claim {
    /// Starts a recording whose events and run are in `first`. Unless it is to `append`,
    /// `current` becomes `previous`. `classic` asks for OProfile's sample tree too.
    pub fn begin(self, append: bool, classic: bool, first: &Profile) -> Result<SessionWriter> {
        SessionWriter::begin(self, append, classic, first)
    }
}

impl SessionWriter {
    fn begin(claim: Claim, append: bool, classic: bool, first: &Profile) -> Result<Self> {
        let samples = &claim.lock.samples;
        let old = if append {
            samples.dir_if_any(CURRENT)?
        } else {
            None
        };
        let events: Vec<_> = first.events().map(|(_, event)| event.clone()).collect();
        let mut profile = match old {
            Some(_) => claim.current_for(&events)?,
            None => Profile::default(),
        };
        let before = LogFigures::of(&profile);
        profile.merge(first);
        let start = |session: &Dir| {
            jit::adopt_jit_objects(session, &profile)?;
            Journal::write(session, &profile, old.is_some())
        };
        let journal = match &old {
            Some(session) => start(session)?,
            None => rotation::rotate(samples, OldCurrent::BecomesPrevious, start)?,
        };
        let writer = Self {
            session: samples.dir(CURRENT)?,
            claim,
            classic,
            profile,
            journal: Some(journal),
            before,
            holds_earlier_runs: old.is_some(),
            since: Instant::now(),
            is_paused: false,
            warnings: Vec::new(),
        };
        writer.announce(0)?;
        Ok(writer)
    }

    /// Adds what is new since the last checkpoint. Its run's `ended` says when this one began.
    pub fn checkpoint(&mut self, new: &Profile) -> Result<()> {
        self.profile.merge(new);
        match self.journal.take().filter(|journal| journal.room > 0) {
            Some(mut journal) => {
                let mut block = Vec::new();
                journal.chain.push_block(&mut block, new);
                let written = journal.file.write_all(&block);
                written.map_err(|error| self.session.error("write", PROFILE_FILE, error))?;
                journal.room = journal.room.saturating_sub(block.len());
                self.journal = Some(journal);
            }
            None => self.compact()?,
        }
        self.announce(0)
    }

    /// Does `work` towards the next checkpoint, and keeps readers waiting for it: naming the
    /// samples of large programs can take longer than they wait for a silent recorder.
    pub fn while_working<T>(&self, work: impl FnOnce() -> T) -> T {
        let (working, done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            // Without this thread, readers only give up sooner.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                for heartbeats in 1..=MAX_HEARTBEATS {
                    if done.recv_timeout(HEARTBEAT) != Err(RecvTimeoutError::Timeout) {
                        break;
                    }
                    let _ = self.announce(heartbeats);
                }
            });
            let _working = working;
            work()
        })
    }

    /// The sum of all checkpoints so far, with the earlier runs that they were appended to.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Puts `whole` in the place of the sum so far. It reaches the disk with the next call.
    pub fn replace(&mut self, whole: Profile) {
        self.profile = whole;
        self.journal = None;
    }

    /// Changes the samples so far. That reaches the disk with the next call.
    pub fn rewrite(&mut self, rewrite: &(impl Rewrite + ?Sized)) {
        self.replace(self.profile.rewritten(rewrite));
    }

    /// Says whether sampling has paused with everything checkpointed. Readers do not wait then,
    /// and the run counts as finished: no sample is missing, whatever happens to the recorder.
    pub fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            mark_last_run(&mut self.profile, is_paused);
            self.journal = None;
            self.compact()?;
        }
        self.announce(0)
    }

    /// Stores the `PID.jo` of a JIT image, in place of an earlier one.
    pub fn add_jit_object(&mut self, image: &Image, elf: &[u8]) -> Result<()> {
        jit::store_jit_object(&self.session, image, elf)
    }

    /// Brings all files up to date. Recording can go on.
    pub fn publish(&mut self) -> Result<()> {
        self.compact()?;
        self.derive_files()
    }

    /// Drops all samples, and goes on with the events and the run in `first`.
    pub fn reset(&mut self, first: &Profile) -> Result<()> {
        self.start_over(OldCurrent::IsDropped, first)
    }

    /// Ends the session under `name`, and goes on like [`reset`](Self::reset).
    pub fn save_as(&mut self, name: &OsStr, first: &Profile) -> Result<()> {
        self.claim.check_new_name(name)?;
        // The run is over only if the session does get saved.
        mark_last_run(&mut self.profile, true);
        let saved = self.publish();
        let saved = saved.and_then(|()| self.start_over(OldCurrent::IsSavedAs(name), first));
        if saved.is_err() {
            mark_last_run(&mut self.profile, self.is_paused);
            self.journal = None;
        }
        saved
    }

    /// Publishes the session, adds an entry to `samples/<log_name>` and unlocks the directory.
    /// [`complete`](Self::complete) does the same and tells what fell short.
    pub fn finish(self, log_name: &str) -> Result<Profile> {
        Ok(self.close(log_name)?.0)
    }

    /// Like [`finish`](Self::finish), but returns the warnings that have not been taken yet.
    pub fn complete(self, log_name: &str) -> Result<Vec<String>> {
        Ok(self.close(log_name)?.1)
    }

    /// Whole lines for stderr about what has fallen short since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn close(mut self, log_name: &str) -> Result<(Profile, Vec<String>)> {
        self.claim.lock.announce(Phase::Finishing, 0, 0)?;
        self.compact()?;
        self.claim.lock.announce(Phase::Tidying, 0, 0)?;
        self.derive_files()?;
        let entry = log::entry(&self.profile, &self.before);
        let written = self.claim.open_log(log_name)?.write_all(entry.as_bytes());
        written.map_err(|error| self.claim.lock.samples.error("write", log_name, error))?;
        Ok((self.profile, self.warnings))
    }

    fn start_over(&mut self, old: OldCurrent, first: &Profile) -> Result<()> {
        let samples = &self.claim.lock.samples;
        let mut first = first.clone();
        mark_last_run(&mut first, self.is_paused);
        let journal = rotation::rotate(samples, old, |dir| Journal::write(dir, &first, false))?;
        self.session = samples.dir(CURRENT)?;
        self.journal = Some(journal);
        self.profile = first;
        self.before = LogFigures::default();
        self.announce(0)
    }

    fn compact(&mut self) -> Result<()> {
        let sync = self.holds_earlier_runs || self.since.elapsed() > WORTH_SYNCING;
        self.journal = Some(Journal::write(&self.session, &self.profile, sync)?);
        Ok(())
    }

    fn derive_files(&self) -> Result<()> {
        publish::derive_files(&self.session, &self.profile, self.classic)?;
        self.claim.write_abi()
    }

    fn announce(&self, heartbeats: u16) -> Result<()> {
        let run = self.profile.runs.last();
        let phase = match run {
            _ if self.is_paused => Phase::Paused,
            Some(run) if run.finished => Phase::Finishing,
            _ => Phase::Sampling,
        };
        self.claim
            .lock
            .announce(phase, run.map_or(0, |run| run.ended), heartbeats)
    }
}

fn mark_last_run(profile: &mut Profile, finished: bool) {
    if let Some(run) = profile.runs.last_mut() {
        run.finished = finished;
    }
}
