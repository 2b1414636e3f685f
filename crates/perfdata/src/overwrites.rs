//! Tells whether the file at a mapping's path was overwritten or replaced after it was mapped.
//!
//! A build-id in the mapping itself settles that. One in perf's header does not, because perf reads
//! it from whatever is at the path when the recording ends. So the file's times are compared with
//! the mapping's. In doubt the file counts as overwritten: no name is better than a wrong one.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use decode::{FileId, Mapped, MappedKind, Sample};
use profile::Identity;

use crate::cache;
use crate::clock::{self, RecordingClock, WallTime};
use crate::format::open_regular;

/// What is at a path now.
struct PresentFile {
    metadata: Metadata,
    /// Whether perf's cache has a hard link to it. Making that changed its `ctime`.
    is_linked_in_cache: bool,
}

impl PresentFile {
    fn at(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let in_cache = || match symbols::identify(&open_regular(path).ok()?).ok()? {
            (Identity::BuildId(id), _) => cache::find(&id, "elf")?.metadata().ok(),
            _ => None,
        };
        let inode = |file: &Metadata| (file.dev(), file.ino());
        let is_linked_in_cache =
            metadata.nlink() > 1 && in_cache().is_some_and(|link| inode(&link) == inode(&metadata));
        Some(Self {
            metadata,
            is_linked_in_cache,
        })
    }
}

/// Tells a mapping from all others of the recording.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct MappingId {
    pid: u32,
    start: u64,
    made: u64,
}

impl MappingId {
    fn of(mapped: &Mapped, made: u64) -> Self {
        let (pid, start) = (mapped.pid, mapped.start.0);
        Self { pid, start, made }
    }
}

#[derive(Clone, Copy)]
struct Watched {
    id: MappingId,
    end: u64,
}

pub struct Overwrites {
    /// Only files that have changed since this time need the times of their samples.
    recent: Option<WallTime>,
    files: HashMap<PathBuf, Option<PresentFile>>,
    /// The current mappings of such files, by their processes and their starts.
    watched: BTreeMap<(u32, u64), Watched>,
    /// The time of the last sample in each mapping that was ever watched.
    last_sampled: HashMap<MappingId, u64>,
}

impl Overwrites {
    /// `recording` is perf's own file.
    pub fn new(recording: &Metadata) -> Self {
        Self {
            recent: clock::created(recording),
            files: HashMap::new(),
            watched: BTreeMap::new(),
            last_sampled: HashMap::new(),
        }
    }

    /// Every mapping and sample is noted, in order, before any question is asked.
    pub fn note_mapping(&mut self, time: u64, mapped: &Mapped) {
        let (pid, start, end) = (mapped.pid, mapped.start.0, mapped.end.0);
        while let Some((&covered, watched)) = self.watched.range((pid, 0)..(pid, end)).next_back()
            && watched.end > start
        {
            self.watched.remove(&covered);
        }
        let MappedKind::File(path) = mapped.kind() else {
            return;
        };
        let file = (self.files.entry(path.to_owned())).or_insert_with(|| PresentFile::at(path));
        if let (Some(file), Some(recent)) = (file, self.recent)
            && clock::changed(&file.metadata) >= recent
        {
            let id = MappingId::of(mapped, time);
            self.watched.insert((pid, start), Watched { id, end });
        }
    }

    pub fn note_sample(&mut self, sample: &Sample) {
        let pid = sample.pid;
        for &address in sample.chain.iter().chain([&sample.ip.0]) {
            if let Some((_, watched)) = self.watched.range((pid, 0)..=(pid, address)).next_back()
                && address < watched.end
            {
                self.last_sampled.insert(watched.id, sample.time);
            }
        }
    }

    /// Whether the build-id in perf's header may be that of a later file than was mapped at `time`.
    pub fn has_stale_build_id(&self, mapped: &Mapped, time: u64, clock: &RecordingClock) -> bool {
        let Some(PresentFile { metadata, .. }) = self.file(mapped).filter(|_| clock.is_this_host)
        else {
            return false;
        };
        let device = (
            rustix::fs::major(metadata.dev()),
            rustix::fs::minor(metadata.dev()),
        );
        let is_replaced = matches!(mapped.id, FileId::Inode { device: its_device, number, .. }
            if its_device == device && number != metadata.ino());
        let since = match is_replaced {
            true => clock.began(),
            false => clock.dividing_time(time, self.last_sampled(mapped, time)),
        };
        let is_meanwhile = |change| since < change && change <= clock.finished;
        // perf may have linked the file into another cache than the one that we know.
        let tells_by_ctime = is_replaced || metadata.nlink() == 1;
        is_meanwhile(clock::modified(metadata))
            || (tells_by_ctime && is_meanwhile(clock::changed(metadata)))
    }

    /// What can be said of a file for which there is no build-id.
    pub fn judge_by_inode(&self, mapped: &Mapped, time: u64, clock: &RecordingClock) -> Verdict {
        let Some(file) = self.file(mapped) else {
            return Verdict::Unknown;
        };
        let last_sampled = self.last_sampled(mapped, time);
        let limit = clock.dividing_time(time, last_sampled);
        let is_late = |change| change > limit || clock.is_later_on_this_host(change, time);
        // `cp -p` sets the time of modification back.
        let is_newer = is_late(clock::modified(&file.metadata))
            || (!file.is_linked_in_cache && is_late(clock::changed(&file.metadata)));
        // Btrfs and overlayfs show `stat` another device than they show the kernel.
        let is_same_inode = match mapped.id {
            FileId::Inode { number, .. } => Some(number == file.metadata.ino()),
            _ => None,
        };
        match (is_same_inode, is_newer) {
            (Some(true), false) => Verdict::Same,
            (Some(true), true) => Verdict::Overwritten,
            (Some(false), _) | (None, true) if clock.is_this_host => Verdict::Overwritten,
            _ => Verdict::Unknown,
        }
    }

    fn file(&self, mapped: &Mapped) -> Option<&PresentFile> {
        match mapped.kind() {
            MappedKind::File(path) => self.files.get(path)?.as_ref(),
            _ => None,
        }
    }

    fn last_sampled(&self, mapped: &Mapped, time: u64) -> u64 {
        let key = MappingId::of(mapped, time);
        self.last_sampled.get(&key).copied().unwrap_or(time)
    }
}

/// Whether the file at a path is the one that was mapped.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Verdict {
    Same,
    Overwritten,
    /// There is none, or the recording is another machine's.
    Unknown,
}
