//! The code behind each mapping. Its file is opened when the mapping arrives, and shared by all
//! processes that map it.

mod containers;
mod copies;
mod files;
mod find;
mod held;
mod vdso;
mod version;
mod watch;

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use decode::{FileId, Mapped, MappedKind};
use foldhash::{HashMap, HashSet};
use perf::Features;
use profile::{Identity, Image, ImageKind};
use symbols::naming::missing_code;
use unwind::{Code, Mapping};

use self::containers::Containers;
use self::copies::Gap;
pub(crate) use self::files::OpenFiles;
use self::find::{EarlyHandle, FoundFile, Search, is_volatile};
use self::held::HeldFiles;
use self::vdso::Vdsos;
pub(crate) use self::watch::{EarlyFile, MappingWatch};

/// How many ancestors of a process that has gone are asked for their view of the file system.
const ANCESTORS: usize = 4;

pub(crate) struct Images {
    files: OpenFiles,
    held: HeldFiles,
    /// The checksum of the first file that had each path, size and second.
    first_checksums: HashMap<(PathBuf, Identity), u32>,
    containers: Containers,
    vdsos: Vdsos,
    parents: HashMap<u32, u32>,
    /// Where each process last mapped anonymous code, until it maps a file.
    gaps: HashMap<u32, Gap>,
    has_monotonic_times: bool,
}

impl Images {
    pub fn new(files: OpenFiles, features: Features) -> Self {
        Self {
            files,
            held: HeldFiles::default(),
            first_checksums: HashMap::default(),
            containers: Containers::new(),
            vdsos: Vdsos::default(),
            parents: HashMap::default(),
            gaps: HashMap::default(),
            has_monotonic_times: features.monotonic_clock,
        }
    }

    pub fn note_parent(&mut self, pid: u32, parent: u32) {
        self.parents.insert(pid, parent);
    }

    /// Closes the files that no process has had mapped for a while.
    pub fn release_unmapped(&mut self) {
        self.parents.clear();
        self.gaps.clear();
        self.held.release_unmapped();
    }

    /// Lets go of what only tells apart the files of one session.
    pub fn start_session(&mut self) {
        let paths = HashSet::from_iter(self.held.paths());
        (self.first_checksums).retain(|(path, _), _| paths.contains(&**path));
    }

    /// The code of a mapping that was made while recording, at `time`.
    pub fn newly_mapped(&mut self, mapped: &Mapped<'_>, time: u64) -> Arc<Code> {
        self.code(mapped, Some(time), None)
    }

    /// The code of a mapping that was read from `/proc`. A host has too many of those to read
    /// their files early.
    pub fn already_mapped(&mut self, mapped: &Mapped<'_>) -> Arc<Code> {
        self.code(mapped, None, None)
    }

    /// Takes hold of files whose mappings have yet to arrive through the main rings.
    pub fn adopt(&mut self, files: &[EarlyFile]) {
        for file in files {
            self.code(&file.mapped(), Some(file.time), file.handle.as_ref());
        }
    }

    /// The parts of an `anonymous` mapping that have a file's code, at that code's own addresses.
    pub fn copies_in(&mut self, anonymous: &Mapped<'_>) -> Vec<Mapping> {
        let pid = anonymous.pid;
        if self
            .gaps
            .get(&pid)
            .is_some_and(|gap| gap.rules_out(anonymous))
        {
            return Vec::new();
        }
        let Some((copies, gap)) = copies::find(anonymous, |file| self.already_mapped(file)) else {
            return Vec::new();
        };
        self.gaps.insert(pid, gap);
        copies
    }

    fn code(
        &mut self,
        mapped: &Mapped<'_>,
        time: Option<u64>,
        early: Option<&EarlyHandle>,
    ) -> Arc<Code> {
        let (path, is_memory) = match mapped.kind() {
            MappedKind::Anonymous => return mapped.anonymous(),
            MappedKind::Vdso => return self.vdsos.code(mapped),
            MappedKind::Memory(path) => (path, true),
            MappedKind::File(path) => (path, false),
        };
        self.gaps.remove(&mapped.pid);
        let is_new = time.is_some();
        let time = time.filter(|_| self.has_monotonic_times);
        let search = Search { mapped, path, time };
        if let Some(code) = self.held.find(&search) {
            return code;
        }
        let found = early.and_then(|early| search.try_early(early));
        let found = found.map_or_else(|| search.run(family(&self.parents, mapped.pid)), Ok);
        match (found, mapped.id) {
            (Ok(found), _) if !is_memory || is_elf(&found.file) => {
                self.hold(found, is_new && is_volatile(path))
            }
            (Err(reason), FileId::BuildId(id)) => {
                missing(path, Identity::BuildId(id.into()), mapped.pid, reason)
            }
            (Err(reason), _) if !is_memory => {
                missing(path, Identity::Unavailable, mapped.pid, reason)
            }
            // A `memfd` that holds no program holds a JIT compiler's output.
            _ => mapped.anonymous(),
        }
    }

    fn hold(&mut self, found: FoundFile, reads_early: bool) -> Arc<Code> {
        let FoundFile {
            key,
            mut image,
            file,
            version,
            pid,
        } = found;
        if let Some(code) = self.held.find_again(&key, &version) {
            return code;
        }
        let take_over = || self.held.take_over(&image.path, &version);
        let earlier_code = self.has_monotonic_times.then(take_over).flatten();
        let container = self.containers.of(family(&self.parents, pid));
        let file = self.files.hold(&image, file, version, container);
        let is_copy = earlier_code.is_some();
        let code = earlier_code.unwrap_or_else(|| {
            if reads_early {
                self.files.read_early(&file);
            }
            // A profile tells files without a build-id apart by size and second. One that has those
            // of an earlier file gets its checksum as a build-id, or the two would share their names.
            if let Some(checksum) = file.version.checksum {
                let lookalikes = (image.path.clone(), image.identity.clone());
                if *self.first_checksums.entry(lookalikes).or_insert(checksum) != checksum {
                    image.identity = Identity::BuildId(checksum.to_be_bytes().into());
                }
            }
            file.clone().code(image, pid)
        });
        self.held.insert(key, file, code.clone(), is_copy);
        code
    }
}

/// A process, and the ancestors that may still be there when it has gone.
fn family(parents: &HashMap<u32, u32>, pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(pid), |pid| parents.get(pid).copied()).take(1 + ANCESTORS)
}

fn missing(path: &Path, identity: Identity, pid: u32, reason: &'static str) -> Arc<Code> {
    missing_code(Image::new(path, ImageKind::File, identity), pid, reason)
}

fn is_elf(file: &std::fs::File) -> bool {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == *vdso::ELF_MAGIC
}
