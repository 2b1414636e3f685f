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
    file: Arc<ImageFile>,
    /// Whether `code` is read from an earlier file.
    is_copy: bool,
    idle_checkpoints: u32,
    /// The file was intact at this time, and so for all mappings before it. A build maps the same
    /// few files thousands of times a second.
    checked_at: u64,
}

/// A deleted copy whose last mappings may have yet to arrive.
struct Closed {
    code: Arc<Code>,
    version: FileVersion,
    /// From this time on another file can have its inode, which overlayfs does not tell apart.
    closed_at: u64,
    checkpoints: u32,
}

#[derive(Default)]
pub(super) struct HeldFiles {
    by_key: HashMap<FileKey, Held>,
    /// In the order in which they were closed.
    closed: HashMap<FileKey, Vec<Closed>>,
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
        let mut closed = self.closed.get(&key).into_iter().flatten();
        if let Some(copy) =
            closed.find(|copy| search.time.is_some_and(|time| time < copy.closed_at))
        {
            return (!search.rules_out(&copy.version)).then(|| copy.code.clone());
        }
        let held = self.by_key.get_mut(&key)?;
        let is_the_one = match key {
            FileKey::BuildId(..) => !held.file.has_failed(),
            FileKey::Inode(..) => {
                held.was_intact_at(search.time) && !search.rules_out(&held.file.version)
            }
        };
        is_the_one.then(|| held.use_again())
    }

    /// The code of the file with `key`, if that file is held with the contents of `version`.
    pub fn find_again(&mut self, key: &FileKey, version: &FileVersion) -> Option<Arc<Code>> {
        let held = self.by_key.get_mut(key).filter(|held| held.has(version));
        held.map(Held::use_again)
    }

    /// The code of the file that had `path` last, if that file has the contents of `version` and has
    /// been deleted. Nobody can overwrite such a file, so it serves for all later copies.
    ///
    /// It may close that file, whose mappings are from then on known only by their times.
    pub fn take_over(&mut self, path: &Path, version: &FileVersion) -> Option<Arc<Code>> {
        let key = self.latest.get(path)?;
        let held = self.by_key.get_mut(key)?;
        let is_same = held.file.version.identity == version.identity
            && held.has(version)
            && held.file.is_deleted()
            && held.was_intact_at(None);
        let code = is_same.then(|| held.code.clone())?;
        if held.is_copy {
            self.closed.entry(key.clone()).or_default().push(Closed {
                code: code.clone(),
                version: held.file.version.clone(),
                closed_at: held.checked_at,
                checkpoints: 0,
            });
            self.by_key.remove(key);
        }
        Some(code)
    }

    /// `is_copy` says whether `code` was [taken over](Self::take_over) from an earlier file.
    pub fn insert(&mut self, key: FileKey, file: Arc<ImageFile>, code: Arc<Code>, is_copy: bool) {
        let held = Held {
            code,
            file,
            is_copy,
            idle_checkpoints: 0,
            checked_at: 0,
        };
        self.latest.insert(key.path().into(), key.clone());
        self.by_key.insert(key, held);
    }

    /// Closes the files that no process has had mapped for a while.
    pub fn release_unmapped(&mut self) {
        self.closed.retain(|_, copies| {
            copies.iter_mut().for_each(|copy| copy.checkpoints += 1);
            copies.retain(|copy| copy.checkpoints < IDLE_CHECKPOINTS_IF_DELETED);
            !copies.is_empty()
        });
        let mut holders = HashMap::<_, usize>::default();
        for held in self.by_key.values() {
            *holders.entry(Arc::as_ptr(&held.code)).or_default() += 1;
        }
        for held in self.by_key.values_mut() {
            let in_use = Arc::strong_count(&held.code) > holders[&Arc::as_ptr(&held.code)];
            held.idle_checkpoints = if in_use { 0 } else { held.idle_checkpoints + 1 };
        }
        self.by_key.retain(|key, held| {
            // A build-id also stands for the next copy of a deleted file.
            let may_come_back = || matches!(key, FileKey::BuildId(..)) || !held.file.is_deleted();
            held.idle_checkpoints < IDLE_CHECKPOINTS_IF_DELETED
                || held.idle_checkpoints < IDLE_CHECKPOINTS && may_come_back()
        });
        self.latest.retain(|_, key| self.by_key.contains_key(key));
    }
}

impl Held {
    fn has(&self, version: &FileVersion) -> bool {
        self.file.version.has_contents_of(version) && !self.file.has_failed()
    }

    fn was_intact_at(&mut self, time: Option<u64>) -> bool {
        if time.is_some_and(|time| time < self.checked_at) {
            return true;
        }
        let now = clock::monotonic();
        let is_intact = self.file.is_intact();
        self.checked_at = if is_intact { now } else { 0 };
        is_intact
    }

    fn use_again(&mut self) -> Arc<Code> {
        self.idle_checkpoints = 0;
        self.code.clone()
    }
}

#[cfg(test)]
mod tests {
    use profile::{Image, ImageKind};
    use test_support::Scratch;

    use super::*;
    use crate::images::OpenFiles;

    /// Calls `act` with the search for a mapping of the `inode` at `time`.
    fn searching<T>(inode: u32, time: u64, act: impl FnOnce(&Search<'_>) -> T) -> T {
        let maps = format!("1000-2000 r-xp 00000000 00:29 {inode} /app\n");
        let mapped = decode::parse_maps(1, maps.as_bytes()).next().unwrap();
        act(&Search {
            mapped: &mapped,
            path: Path::new("/app"),
            time: Some(time),
        })
    }

    #[test]
    fn a_mapping_that_arrives_late_has_its_own_code_though_its_inode_was_used_again() {
        let (scratch, mut held) = (Scratch::default(), HeldFiles::default());
        let files = OpenFiles::new(perf::Stacks::None);
        scratch.sh("echo 1 >first; echo 2 >other; touch app");
        let run = |(program, inode)| {
            // The times of files lag by up to a clock tick.
            scratch.sh(&format!("rm app; cp -p {program} app; sleep 0.02"));
            let file = std::fs::File::open(scratch.path("app")).unwrap();
            let (version, _) = FileVersion::of(&file).unwrap();
            let image = Image::new("/app", ImageKind::File, version.identity.clone());
            let earlier = held.take_over(&image.path, &version);
            let (file, is_copy) = (files.hold(&image, file, version, None), earlier.is_some());
            let code = earlier.unwrap_or_else(|| file.clone().code(image, 1));
            let key = searching(inode, 0, |search| FileKey::of(search.mapped, search.path));
            held.insert(key.unwrap(), file, code.clone(), is_copy);
            (inode, clock::monotonic(), code)
        };
        let programs = ["first", "first", "first", "other", "other", "other"];
        let runs = Vec::from_iter(programs.into_iter().zip([1, 2, 3, 2, 4, 5]).map(run));
        assert_eq!(held.closed.len(), 2);
        assert!(!Arc::ptr_eq(&runs[1].2, &runs[3].2));
        for (inode, time, code) in runs {
            let found = searching(inode, time, |search| held.find(search));
            assert!(found.is_some_and(|found| Arc::ptr_eq(&found, &code)));
        }
    }
}
