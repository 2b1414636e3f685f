//! Finds the very file behind each mapping, and holds it open.
//!
//! By the time of a checkpoint the process, its container or the file may be gone, and another
//! file may have the path. So a file is used only if it is the one that the kernel described.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use profile::{Identity, Image, ImageKind};
use record::{Backing, Code, Container, Contents, FileId, Mapped, MappedKind};
use rustix::fs::{Mode, OFlags};

use super::vdso::Vdsos;

/// A program that a build runs again and again stays open for so many checkpoints in between.
const IDLE_CHECKPOINTS: u32 = 8;
/// How many ancestors of a process that has gone are asked for their view of the file system.
const ANCESTORS: usize = 4;

#[derive(Debug, PartialEq, Eq, Hash)]
enum Key {
    BuildId(PathBuf, Vec<u8>),
    Inode(PathBuf, (u32, u32), u64, u64),
}

struct Held {
    code: Arc<Code>,
    /// For a file known by its inode alone, which may be overwritten in place.
    modified: Option<SystemTime>,
    idle_checkpoints: u32,
}

pub(super) struct Images {
    held: HashMap<Key, Held>,
    vdsos: Vdsos,
    parents: HashMap<u32, u32>,
    has_monotonic_times: bool,
}

impl Images {
    pub fn new(has_monotonic_times: bool) -> Self {
        Self {
            held: HashMap::new(),
            vdsos: Vdsos::default(),
            parents: HashMap::new(),
            has_monotonic_times,
        }
    }

    pub fn note_parent(&mut self, pid: u32, parent: u32) {
        self.parents.insert(pid, parent);
    }

    /// Closes the files that no process has had mapped for a while.
    pub fn release_unmapped(&mut self) {
        self.parents.clear();
        self.held.retain(|_, held| {
            let in_use = Arc::strong_count(&held.code) > 1;
            held.idle_checkpoints = if in_use { 0 } else { held.idle_checkpoints + 1 };
            held.idle_checkpoints < IDLE_CHECKPOINTS
        });
    }

    /// The code that was mapped at `time`, which is 0 for a mapping read from `/proc`.
    pub fn code(&mut self, mapped: &Mapped<'_>, time: u64) -> Arc<Code> {
        match mapped.kind() {
            MappedKind::Anonymous => mapped.anonymous(),
            MappedKind::Vdso => self.vdsos.code(mapped),
            MappedKind::Memory(path) => {
                let is_program = |code: &Arc<Code>| match (&code.backing, mapped.id) {
                    (_, FileId::BuildId(_)) => true,
                    (Backing::Image(_, Contents::Open(file)), _) => is_elf(file),
                    _ => false,
                };
                let program = Some(self.file(mapped, path, time)).filter(is_program);
                program.unwrap_or_else(|| mapped.anonymous())
            }
            MappedKind::File(path) => self.file(mapped, path, time),
        }
    }

    fn file(&mut self, mapped: &Mapped<'_>, path: &Path, time: u64) -> Arc<Code> {
        let key = match mapped.id {
            FileId::BuildId(id) => Some(Key::BuildId(path.into(), id.into())),
            FileId::Inode {
                device,
                number,
                generation,
            } => Some(Key::Inode(path.into(), device, number, generation)),
            FileId::Unknown => None,
        };
        if let Some(code) = key.as_ref().and_then(|key| self.still_held(key)) {
            return code;
        }
        let found = self.places(mapped, path).find_map(|(place, is_by_path)| {
            let (file, metadata) = open_regular(&place, is_by_path.then_some(path))?;
            let (identity, mtime) = symbols::identify(&file).ok()?;
            let is_the_one = match mapped.id {
                FileId::BuildId(id) => matches!(&identity, Identity::BuildId(found) if found == id),
                // Btrfs and overlayfs show `stat` another device than they show the kernel.
                FileId::Inode { number, .. } if number != metadata.ino() => false,
                _ => !is_by_path || !self.was_written_since(&metadata, time),
            };
            let image = Image {
                mtime,
                ..Image::new(path, ImageKind::File, identity)
            };
            is_the_one.then_some((image, file, metadata))
        });
        let Some((image, file, metadata)) = found else {
            let identity = match mapped.id {
                FileId::BuildId(id) => Identity::BuildId(id.into()),
                _ => Identity::Unavailable,
            };
            let image = Image::new(path, ImageKind::File, identity);
            return Code::new(Backing::Image(image, Contents::Unavailable), mapped.pid);
        };
        let key = key.unwrap_or_else(|| {
            let device = (
                rustix::fs::major(metadata.dev()),
                rustix::fs::minor(metadata.dev()),
            );
            Key::Inode(path.into(), device, metadata.ino(), 0)
        });
        self.still_held(&key).unwrap_or_else(|| {
            let modified = metadata
                .modified()
                .ok()
                .filter(|_| matches!(key, Key::Inode(..)));
            let backing = Backing::Image(image, Contents::Open(file));
            let code = self.hold(key, backing, mapped.pid, modified);
            if let Some(container) = self.family(mapped.pid).find_map(container_of).flatten() {
                code.container.get_or_init(|| container);
            }
            code
        })
    }

    fn still_held(&mut self, key: &Key) -> Option<Arc<Code>> {
        let held = self.held.get_mut(key)?;
        if let (Some(then), Backing::Image(_, Contents::Open(file))) =
            (held.modified, &held.code.backing)
        {
            file.metadata()
                .and_then(|now| now.modified())
                .ok()
                .filter(|&now| now == then)?;
        }
        held.idle_checkpoints = 0;
        Some(held.code.clone())
    }

    fn hold(
        &mut self,
        key: Key,
        backing: Backing,
        pid: u32,
        modified: Option<SystemTime>,
    ) -> Arc<Code> {
        let code = Code::new(backing, pid);
        self.held.insert(
            key,
            Held {
                code: code.clone(),
                modified,
                idle_checkpoints: 0,
            },
        );
        code
    }

    /// A process, and the ancestors that may still be there when it has gone.
    fn family(&self, pid: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(pid), |pid| self.parents.get(pid).copied()).take(1 + ANCESTORS)
    }

    /// Where the file may be, best first, each with whether it is looked up there by its path.
    fn places(&self, mapped: &Mapped<'_>, path: &Path) -> impl Iterator<Item = (PathBuf, bool)> {
        let pid = mapped.pid;
        let (start, end) = (mapped.start.0, mapped.end.0);
        // These two also lead to a deleted file, but may be another one by now.
        let links = [
            format!("/proc/{pid}/map_files/{start:x}-{end:x}"),
            format!("/proc/{pid}/exe"),
        ];
        let name = Path::new(OsStr::from_bytes(mapped.name));
        let checkable = mapped.id != FileId::Unknown;
        let links = links.into_iter().map(PathBuf::from).filter(move |link| {
            checkable || std::fs::read_link(link).is_ok_and(|target| target == name)
        });
        let roots = self.family(pid).map(|pid| format!("/proc/{pid}/root"));
        let relative = path.strip_prefix("/").unwrap_or(path);
        let paths = roots
            .chain(["/".to_owned()])
            .map(move |root| Path::new(&root).join(relative));
        links
            .map(|link| (link, false))
            .chain(paths.map(|path| (path, true)))
    }

    /// A rebuilt file often gets the inode number of the one that it replaces.
    fn was_written_since(&self, metadata: &Metadata, time: u64) -> bool {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        let now = Duration::new(now.tv_sec as u64, now.tv_nsec as u32);
        let age_of_mapping = now.saturating_sub(Duration::from_nanos(time));
        let age_of_file = metadata
            .modified()
            .ok()
            .and_then(|modified| modified.elapsed().ok());
        self.has_monotonic_times && time != 0 && age_of_file.is_some_and(|age| age < age_of_mapping)
    }
}

/// `None` if the process has gone, and `Some(None)` if it sees the files that we see.
fn container_of(pid: u32) -> Option<Option<Container>> {
    let open = |entry| File::open(format!("/proc/{pid}/{entry}")).ok();
    let (root, namespace) = (open("root")?, open("ns/mnt")?);
    let inode = |metadata: std::io::Result<Metadata>| metadata.ok().map(|m| (m.dev(), m.ino()));
    let is_ours = |file: &File, ours| inode(file.metadata()) == inode(std::fs::metadata(ours));
    let is_outside = is_ours(&root, "/") && is_ours(&namespace, "/proc/self/ns/mnt");
    Some((!is_outside).then_some(Container { root, namespace }))
}

pub(super) const ELF_MAGIC: &[u8] = b"\x7fELF";

fn is_elf(file: &File) -> bool {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == ELF_MAGIC
}

/// Opens `place` if it is a regular file: merely opening a FIFO blocks, and a device may act on
/// it. The kernel reports paths without links, so a link on the way to `path` has been planted.
fn open_regular(place: &Path, path: Option<&Path>) -> Option<(File, Metadata)> {
    let handle = rustix::fs::open(place, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let handle = File::from(handle);
    let metadata = handle.metadata().ok().filter(Metadata::is_file)?;
    let reopen = format!("/proc/self/fd/{}", handle.as_raw_fd());
    if let Some(path) = path {
        let relative = path.strip_prefix("/").ok()?;
        std::fs::read_link(&reopen)
            .ok()
            .filter(|real| real.ends_with(relative))?;
    }
    Some((File::open(reopen).ok()?, metadata))
}
