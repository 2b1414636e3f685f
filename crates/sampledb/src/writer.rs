//! A recording on its way to disk. After each call the profile file is one that can be read.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::Write;
use std::time::{Duration, Instant};

use profile::{Image, Notice, Profile, Rewrite};

use crate::dir::{Dir, Survives};
use crate::file::{Encoding, check_counts};
use crate::fold::{Limits, StackFolder, changing};
use crate::journal::Journal;
use crate::lock::Phase;
use crate::log::{self, LogFigures};
use crate::publish::{Derived, Publisher};
use crate::rotation::{self, OldCurrent};
use crate::{CURRENT, Claim, Result, jit, rotated, sharing};

/// A file that replaces another can be empty after a crash unless it was synced first. A sync is
/// worth its time only once a recording has lasted this long.
const WORTH_SYNCING: Duration = Duration::from_secs(10);
/// A small profile's file is rewritten only after minutes, so its slices merge in memory meanwhile.
const MOST_UNMERGED_SLICES: usize = 2048;
/// Each short process brings a set of labels. They are folded in memory once they have doubled,
/// and grown by so many more.
const MOST_NEW_LABELS: usize = 4096;
/// The next checkpoint waits while a session is packed. More stacks than this would make it late.
const MOST_STACKS_TO_PACK: usize = 1 << 20;

/// How a recording is stored. The default is a new session with a tree.
#[derive(Clone, Copy, Debug)]
pub struct SessionOptions {
    /// Whether to add to `current`. Otherwise `current` becomes `previous`.
    pub append: bool,
    /// Whether to write OProfile's sample tree beside the profile file.
    pub with_tree: bool,
}

impl Default for SessionOptions {
    fn default() -> Self {
        Self {
            append: false,
            with_tree: true,
        }
    }
}

/// Writes the session `current`, and keeps the sum of all its checkpoints in memory.
#[derive(Debug)]
pub struct SessionWriter {
    claim: Claim,
    session: Dir,
    with_tree: bool,
    profile: Profile,
    folder: StackFolder,
    /// The number of sets of labels that were left when the timeline was last bounded.
    bounded_labels: usize,
    /// `None` while the file lags behind `profile`, or ends in a write that failed.
    journal: Option<Journal>,
    /// What the session held before this recording.
    before: LogFigures,
    holds_earlier_runs: bool,
    since: Instant,
    is_paused: bool,
    warnings: Vec<Notice>,
}

impl Claim {
    /// Starts a recording whose events and run are in `first`.
    pub fn begin(self, options: SessionOptions, first: &Profile) -> Result<SessionWriter> {
        SessionWriter::begin(self, options, first, Limits::default())
    }
}

impl SessionWriter {
    pub(crate) fn begin(
        claim: Claim,
        options: SessionOptions,
        first: &Profile,
        limits: Limits,
    ) -> Result<Self> {
        let (samples, trash) = (&claim.lock.samples, &claim.trash);
        let old = if options.append {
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
        let mut folder = StackFolder::new(limits, &profile);
        let survives = match old {
            Some(_) => Survives::MachineCrash,
            None => Survives::ProcessDeath,
        };
        let mut not_shared = None;
        let mut start = |session: &Dir| {
            not_shared = sharing::share(samples, session).err();
            jit::adopt_jit_objects(session, &profile)?;
            Journal::write(
                session,
                &mut profile,
                &mut folder,
                survives,
                Encoding::Plain,
            )
        };
        let journal = match &old {
            Some(session) => trash.making_room(|| start(session))?,
            None => rotation::rotate(samples, trash, OldCurrent::BecomesPrevious, start)?,
        };
        trash.start_deleting();
        let session = samples.dir(CURRENT)?;
        let not_shared = not_shared.map(|problem| sharing::warning(session.path(), &problem));
        let writer = Self {
            session,
            claim,
            with_tree: options.with_tree,
            bounded_labels: 0,
            profile,
            folder,
            journal: Some(journal),
            before,
            holds_earlier_runs: old.is_some(),
            since: Instant::now(),
            is_paused: false,
            warnings: Vec::from_iter(not_shared),
        };
        writer.announce()?;
        Ok(writer)
    }

    /// Adds what is new since the last checkpoint. The `ended` of the run in `new` says when this
    /// checkpoint began.
    ///
    /// After a failure the file keeps all earlier checkpoints, and the next call stores this one
    /// too. Past the size limit, stacks are folded, with a warning.
    pub fn checkpoint(&mut self, new: &Profile) -> Result<()> {
        let mut new = Cow::Borrowed(new);
        self.folder.cut(&mut new);
        self.profile.merge(&new);
        if self.profile.slices().len() > MOST_UNMERGED_SLICES + self.profile.runs.len()
            || self.profile.all_labels().len() > 2 * self.bounded_labels + MOST_NEW_LABELS
        {
            self.profile.bound_timeline();
            self.bounded_labels = self.profile.all_labels().len();
        }
        let must_fold = self.folder.is_due(&self.profile, &new);
        self.store(Some(&new), Encoding::Plain)?;
        if must_fold {
            let (phase, checkpoint) = self.status();
            let fold = || changing(&mut self.profile, |sum| self.folder.fold(sum));
            if self.claim.lock.with_heartbeats(phase, checkpoint, fold) {
                self.compact()?;
            }
        }
        self.announce()
    }

    /// Does `work` towards the next checkpoint, and keeps readers waiting for it: naming the
    /// samples of large programs can take longer than they wait for a silent recorder.
    pub fn while_working<T>(&self, work: impl FnOnce() -> T) -> T {
        let (phase, checkpoint) = self.status();
        self.claim.lock.with_heartbeats(phase, checkpoint, work)
    }

    /// The sum of all checkpoints so far, with the earlier runs that they were appended to.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Puts `whole` in the place of the sum so far. The next write stores it.
    pub fn replace(&mut self, whole: Profile) {
        self.profile = whole;
        self.journal = None;
    }

    /// Changes the samples so far. The next write stores the change.
    pub fn rewrite(&mut self, rewrite: &(impl Rewrite + ?Sized)) {
        self.replace(self.profile.rewritten(rewrite));
    }

    /// Says whether sampling has paused with everything checkpointed. Readers do not wait then,
    /// and the run counts as finished: no sample is missing, whatever happens to the recorder.
    pub fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            mark_last_run(&mut self.profile, is_paused);
            self.compact()?;
        }
        self.announce()
    }

    /// Stores the `PID.jo` of a JIT image, in place of an earlier one.
    pub fn add_jit_object(&mut self, image: &Image, elf: &[u8]) -> Result<()> {
        let store = || jit::store_jit_object(&self.session, image, elf);
        self.claim.trash.making_room(store)
    }

    /// Brings all files up to date. Recording can go on. A sample tree that cannot be written
    /// gives only a warning, because the profile file holds everything.
    pub fn publish(&mut self) -> Result<()> {
        self.compact()?;
        self.derive_files();
        Ok(())
    }

    /// Drops all samples, and goes on with the events and the run in `first`.
    pub fn reset(&mut self, first: &Profile) -> Result<()> {
        self.start_over(OldCurrent::IsDropped, first)
    }

    /// Ends the session under `name`, and goes on like [`reset`](Self::reset).
    pub fn save_as(&mut self, name: &OsStr, first: &Profile) -> Result<()> {
        self.claim.check_new_name(name)?;
        self.end_as(name, Self::publish, first)
    }

    /// Like [`save_as`](Self::save_as), under the name for the time at which the session began.
    /// The session is packed, and [`Retention`](crate::Retention) may delete it.
    pub fn rotate(&mut self, first: &Profile) -> Result<()> {
        let started = self.profile.runs.first().map_or(0, |run| run.started);
        let name = rotated::free_name(&self.claim.lock.samples, "", started);
        let complete = |this: &mut Self| {
            let encoding = match this.profile.stacks.id_count() <= MOST_STACKS_TO_PACK {
                true => Encoding::Packed,
                false => Encoding::Plain,
            };
            this.store(None, encoding)?;
            if this.with_tree {
                this.derive_files();
            }
            rotated::mark(&this.session, &name)
        };
        self.end_as(name.as_ref(), complete, first)
    }

    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    fn end_as(
        &mut self,
        name: &OsStr,
        complete: impl FnOnce(&mut Self) -> Result<()>,
        first: &Profile,
    ) -> Result<()> {
        // The run is over only if the session does get saved.
        mark_last_run(&mut self.profile, true);
        let saved = complete(self);
        let saved = saved.and_then(|()| self.start_over(OldCurrent::IsSavedAs(name), first));
        if saved.is_err() {
            mark_last_run(&mut self.profile, self.is_paused);
            self.journal = None;
        }
        saved
    }

    /// What has fallen short since the last call.
    pub fn take_warnings(&mut self) -> Vec<Notice> {
        self.warnings.extend(self.folder.take_warning());
        self.warnings.extend(self.claim.trash.take_warnings());
        std::mem::take(&mut self.warnings)
    }

    /// Publishes the session, adds an entry to `samples/<log_name>` and unlocks the directory.
    /// Returns the warnings that have not been taken yet.
    pub fn complete(mut self, log_name: &str) -> Result<Vec<Notice>> {
        self.claim.lock.announce(Phase::Finishing, 0)?;
        self.compact()?;
        self.claim.lock.announce(Phase::Tidying, 0)?;
        self.derive_files();
        let entry = log::entry(&self.profile, &self.before);
        self.claim.trash.making_room(|| {
            let written = self.claim.open_log(log_name)?.write_all(entry.as_bytes());
            written.map_err(|error| self.claim.lock.samples.error("write", log_name, error))
        })?;
        let mut warnings = self.take_warnings();
        warnings.extend(self.claim.release());
        Ok(warnings)
    }

    fn start_over(&mut self, old: OldCurrent, first: &Profile) -> Result<()> {
        let samples = &self.claim.lock.samples;
        let mut first = first.clone();
        mark_last_run(&mut first, self.is_paused);
        let mut folder = StackFolder::new(self.folder.limits, &first);
        let start = |session: &Dir| {
            Journal::write(
                session,
                &mut first,
                &mut folder,
                Survives::ProcessDeath,
                Encoding::Plain,
            )
        };
        let journal = rotation::rotate(samples, &self.claim.trash, old, start)?;
        self.session = samples.dir(CURRENT)?;
        self.journal = Some(journal);
        (self.profile, self.bounded_labels) = (first, 0);
        self.warnings.extend(self.folder.take_warning());
        self.folder = folder;
        self.before = LogFigures::default();
        self.announce()
    }

    /// Rewrites the profile file as one block.
    fn compact(&mut self) -> Result<()> {
        self.store(None, Encoding::Plain)
    }

    /// Brings the profile file up to date. If the file lacks only `new` and has room, that is
    /// appended.
    fn store(&mut self, new: Option<&Profile>, encoding: Encoding) -> Result<()> {
        let survives = match self.holds_earlier_runs || self.since.elapsed() > WORTH_SYNCING {
            true => Survives::MachineCrash,
            false => Survives::ProcessDeath,
        };
        let mut journal = self.journal.take();
        let new = new.filter(|_| check_counts(&self.profile).is_ok());
        self.journal = Some(self.claim.trash.making_room(|| {
            if let (Some(journal), Some(new)) = (journal.take(), new)
                && let Some(journal) = journal.append(&self.session, new)?
            {
                return Ok(journal);
            }
            Journal::write(
                &self.session,
                &mut self.profile,
                &mut self.folder,
                survives,
                encoding,
            )
        })?);
        Ok(())
    }

    fn derive_files(&mut self) {
        let publisher = Publisher {
            session: &self.session,
            profile: &self.profile,
            trash: &self.claim.trash,
            max_file_size: self.folder.limits.file_size,
        };
        let files = match self.with_tree {
            true => Derived::StatsAndTree,
            false => Derived::Stats,
        };
        match publisher.publish(files) {
            Ok(written) => self.claim.trash.written = written,
            Err(warning) => self.warnings.push(warning),
        }
        if let Err(error) = self.claim.trash.making_room(|| self.claim.write_abi()) {
            let warning = Notice::warning(format!("{error}; only opimport --abi needs that file"));
            self.warnings.push(warning);
        }
    }

    /// The recorder's phase, and the time at which its last checkpoint began.
    fn status(&self) -> (Phase, u64) {
        let run = self.profile.runs.last();
        let phase = match run {
            _ if self.is_paused => Phase::Paused,
            Some(run) if run.finished => Phase::Finishing,
            _ => Phase::Sampling,
        };
        (phase, run.map_or(0, |run| run.ended))
    }

    fn announce(&self) -> Result<()> {
        let (phase, checkpoint) = self.status();
        self.claim.lock.announce(phase, checkpoint)
    }
}

fn mark_last_run(profile: &mut Profile, finished: bool) {
    if let Some(run) = profile.runs.last_mut() {
        run.finished = finished;
    }
}
