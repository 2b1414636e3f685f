//! Remembers the code of the files that have been found, and lets go of the files that nobody maps.
//!
//! A build or a test run writes the same program again and again. Where the kernel reports no
//! build-ids, each copy is a new file to it. The copies then share the code of the first.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use unwind::Code;

use super::files::ImageFile;
use super::find::{FileKey, Search};
use super::version::FileVersion;
use crate::clock;

/// A program that a build runs again and again stays open for so many checkpoints in between.
const IDLE_CHECKPOINTS: u32 = 8;
/// An open file keeps its space on the disk. A deleted one waits only for its last mappings.
const IDLE_CHECKPOINTS_IF_DELETED: u32 = 2;

struct Held {
    code: Arc<Code>,
    version: FileVersion,
    /// `None` for a copy that has been deleted and closed.
    file: Option<Arc<ImageFile>>,
    /// Whether `code` is read from an earlier file.
    is_copy: bool,
    idle_checkpoints: u32,
    /// The file was intact at this time, and so for all mappings before it. A build maps the same
    /// few files thousands of times a second.
    checked_at: u64,
}

#[derive(Default)]
pub(super) struct HeldFiles {
    by_key: HashMap<FileKey, Held>,
    /// The file that was found last at each path.
    latest: HashMap<PathBuf, FileKey>,
}

impl HeldFiles {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.by_key.keys().map(FileKey::path)
    }

    /// The code of the file that `search` is for, if that file is known.
    pub fn find(&mut self, search: &Search<'_>) -> Option<Arc<Code>> {
        let key = FileKey::of(search.mapped, search.path)?;
        let held = self.by_key.get_mut(&key)?;
        let is_the_one = match key {
            FileKey::BuildId(..) => !held.has_failed(),
            FileKey::Inode(..) => {
                held.was_intact_at(search.time) && !search.rules_out(&held.version)
            }
        };
        is_the_one.then(|| held.use_again())
    }

    /// The code of a file that has just been found. `open` is called if the file has to stay open,
    /// and `new_code` if no file with its contents is known.
    pub fn hold(
        &mut self,
        key: FileKey,
        version: FileVersion,
        open: impl FnOnce() -> Arc<ImageFile>,
        new_code: impl FnOnce(&Arc<ImageFile>) -> Arc<Code>,
    ) -> Arc<Code> {
        let earlier_code = self.replace_latest(&key, &version);
        if let Some(held) = self.by_key.get_mut(&key)
            && held.version.has_contents_of(&version)
            && !held.has_failed()
        {
            // A new copy can get the inode of a closed one.
            held.file.get_or_insert_with(open);
            return held.use_again();
        }
        let file = open();
        let mut held = Held {
            is_copy: earlier_code.is_some(),
            code: earlier_code.unwrap_or_else(|| new_code(&file)),
            version,
            file: Some(file),
            idle_checkpoints: 0,
            checked_at: 0,
        };
        let code = held.use_again();
        self.by_key.insert(key, held);
        code
    }

    /// Returns the code of the file that had the path before, if that file has the same contents
    /// and has been deleted. Nobody can overwrite such a file, so it serves for all later copies.
    fn replace_latest(&mut self, key: &FileKey, version: &FileVersion) -> Option<Arc<Code>> {
        let earlier = self.latest.insert(key.path().into(), key.clone());
        let held = self.by_key.get_mut(&earlier.filter(|k| k != key)?)?;
        let is_same = held.version.identity == version.identity
            && held.version.has_contents_of(version)
            && held.is_deleted()
            && held.was_intact_at(None)
            && !held.has_failed();
        held.file.take_if(|_| is_same && held.is_copy);
        is_same.then(|| held.code.clone())
    }

    /// Closes the files that no process has had mapped for a while.
    pub fn release_unmapped(&mut self) {
        let mut holders = HashMap::<_, usize>::default();
        for held in self.by_key.values() {
            *holders.entry(Arc::as_ptr(&held.code)).or_default() += 1;
        }
        for held in self.by_key.values_mut() {
            let in_use = held.file.is_some()
                && Arc::strong_count(&held.code) > holders[&Arc::as_ptr(&held.code)];
            held.idle_checkpoints = if in_use { 0 } else { held.idle_checkpoints + 1 };
        }
        self.by_key.retain(|key, held| {
            // A build-id also stands for the next copy of a deleted file.
            let may_come_back = || matches!(key, FileKey::BuildId(..)) || !held.is_deleted();
            held.idle_checkpoints < IDLE_CHECKPOINTS_IF_DELETED
                || held.idle_checkpoints < IDLE_CHECKPOINTS && may_come_back()
        });
        self.latest.retain(|_, key| self.by_key.contains_key(key));
    }
}

impl Held {
    fn is_deleted(&self) -> bool {
        self.file.as_ref().is_none_or(|file| file.is_deleted())
    }

    fn has_failed(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.has_failed())
    }

    fn was_intact_at(&mut self, time: Option<u64>) -> bool {
        if time.is_some_and(|time| time < self.checked_at) {
            return true;
        }
        let Some(file) = &self.file else {
            return false;
        };
        let now = clock::monotonic();
        let is_intact = file.is_intact();
        self.checked_at = if is_intact { now } else { 0 };
        is_intact
    }

    fn use_again(&mut self) -> Arc<Code> {
        self.idle_checkpoints = 0;
        self.code.clone()
    }
}
