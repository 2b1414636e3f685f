//! Finds the very file behind a mapping.
//!
//! The process, its container or the file may be gone, and another file may have the path. So a
//! file is used only if it is the one that the kernel described.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use profile::{Identity, Image, ImageKind};
use record::{FileId, Mapped};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::version::FileVersion;
use crate::clock;

const GONE: &str = "it was deleted or replaced before it could be opened";
const UNREADABLE: &str = "this user may not read it";
const NO_DESCRIPTOR: &str = "there was no descriptor left to open it (ulimit -n)";

/// How mappings refer to a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum FileKey {
    BuildId(PathBuf, Vec<u8>),
    /// The path, the device, and the inode's number and generation.
    Inode(PathBuf, (u32, u32), u64, u64),
}

impl FileKey {
    /// `None` where the kernel says nothing of the file but its path.
    pub fn of(mapped: &Mapped<'_>, path: &Path) -> Option<Self> {
        match mapped.id {
            FileId::BuildId(id) => Some(Self::BuildId(path.into(), id.into())),
            FileId::Inode {
                device,
                number,
                generation,
            } => Some(Self::Inode(path.into(), device, number, generation)),
            FileId::Unknown => None,
        }
    }
}

pub(crate) struct FoundFile {
    pub(super) key: FileKey,
    pub(super) image: Image,
    pub(super) file: File,
    pub(super) version: FileVersion,
    /// The process that mapped it.
    pub(super) pid: u32,
}

/// A mapping of the file at `path`, whose file is sought.
pub(super) struct Search<'a> {
    pub mapped: &'a Mapped<'a>,
    pub path: &'a Path,
    /// When it was mapped, on the monotonic clock, if that is known.
    pub time: Option<u64>,
}

impl Search<'_> {
    /// The file, or why it cannot be had. `family` is the process and its ancestors, which are
    /// asked in turn for their view of the file system.
    pub fn run(&self, family: impl Iterator<Item = u32>) -> Result<FoundFile, &'static str> {
        let mut reason = GONE;
        let relative = self.path.strip_prefix("/").unwrap_or(self.path);
        let roots = family.filter_map(|pid| Some(perf::proc_dir(pid)?.join("root")));
        let paths = roots.chain(["/".into()]).map(|root| root.join(relative));
        let by_link = self.links().map(|link| (open_regular(&link, None), false));
        let by_path = paths.map(|path| (open_regular(&path, Some(relative)), true));
        for (opened, is_by_path) in by_link.chain(by_path) {
            match opened {
                Ok(file) => match self.accept(file, is_by_path) {
                    Some(found) => return Ok(found),
                    None => reason = GONE,
                },
                Err(error) if is_by_path => reason = explain(&error),
                Err(_) => {}
            }
        }
        Err(reason)
    }

    /// Whether a file with this version cannot be the one that was mapped. A file that is rebuilt
    /// or overwritten often keeps its inode number, so only a build-id is proof enough.
    pub fn rules_out(&self, version: &FileVersion) -> bool {
        let age_of_file = clock::wall().checked_sub(version.changed);
        let age_of_mapping = self
            .time
            .map(|time| clock::monotonic().saturating_sub(time));
        !matches!(self.mapped.id, FileId::BuildId(_))
            && (age_of_file.zip(age_of_mapping)).is_some_and(|(file, mapping)| file < mapping)
    }

    /// The links in `/proc` that also lead to a deleted file, but may lead to another one by now.
    fn links(&self) -> impl Iterator<Item = PathBuf> {
        let Mapped { start, end, id, .. } = *self.mapped;
        let name = Path::new(OsStr::from_bytes(self.mapped.name));
        let has_name = move |link: &PathBuf| std::fs::read_link(link).is_ok_and(|to| to == name);
        perf::proc_dir(self.mapped.pid)
            .into_iter()
            .flat_map(move |process| {
                let mapping = format!("map_files/{:x}-{:x}", start.0, end.0);
                let own = [process.join(mapping), process.join("exe")].into_iter();
                // Only root may use `map_files`, but a file without a name is mapped from a
                // descriptor, which may still be open.
                let descriptors = (name != self.path).then(|| process.join("fd"));
                let descriptors = descriptors
                    .into_iter()
                    .flat_map(std::fs::read_dir)
                    .flatten();
                let descriptors = descriptors.filter_map(|entry| Some(entry.ok()?.path()));
                own.filter(move |link| id != FileId::Unknown || has_name(link))
                    .chain(descriptors.filter(has_name))
            })
    }

    fn accept(&self, file: File, is_by_path: bool) -> Option<FoundFile> {
        let metadata = file.metadata().ok()?;
        // Btrfs and overlayfs show `stat` another device than they show the kernel.
        if matches!(self.mapped.id, FileId::Inode { number, .. } if number != metadata.ino()) {
            return None;
        }
        let (version, mtime) = FileVersion::of(&file)?;
        let is_the_one = match (self.mapped.id, &version.identity) {
            (FileId::BuildId(id), Identity::BuildId(found)) => found == id,
            (FileId::BuildId(_), _) => false,
            _ => !(is_by_path && self.rules_out(&version)),
        };
        let key = FileKey::of(self.mapped, self.path).unwrap_or_else(|| {
            let device = metadata.dev();
            let device = (rustix::fs::major(device), rustix::fs::minor(device));
            FileKey::Inode(self.path.into(), device, metadata.ino(), 0)
        });
        let image = Image::new(self.path, ImageKind::File, version.identity.clone());
        is_the_one.then_some(FoundFile {
            key,
            image: Image { mtime, ..image },
            file,
            version,
            pid: self.mapped.pid,
        })
    }
}

/// Whether the file at `path` may well be overwritten or deleted soon. The distribution's own
/// files are not: package managers put a new file in the old one's place.
pub(super) fn is_volatile(path: &Path) -> bool {
    let is_below = |directory| path.starts_with(directory);
    is_below("/usr/local")
        || !["/usr", "/lib", "/lib64", "/bin", "/sbin"]
            .into_iter()
            .any(is_below)
}

fn explain(error: &io::Error) -> &'static str {
    match Errno::from_io_error(error) {
        Some(Errno::MFILE | Errno::NFILE) => NO_DESCRIPTOR,
        Some(Errno::ACCESS) => UNREADABLE,
        _ => GONE,
    }
}

/// Opens `location` if it is a regular file: merely opening a FIFO blocks, and a device may act on
/// it. The kernel reports paths without links, so if the file's real path does not end with
/// `reported`, a link on the way has been planted.
fn open_regular(location: &Path, reported: Option<&Path>) -> io::Result<File> {
    let handle = rustix::fs::open(location, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let handle = File::from(handle);
    let reopen = format!("/proc/self/fd/{}", handle.as_raw_fd());
    let is_planted = |path| !std::fs::read_link(&reopen).is_ok_and(|real| real.ends_with(path));
    if !handle.metadata()?.is_file() || reported.is_some_and(is_planted) {
        return Err(ErrorKind::NotFound.into());
    }
    File::open(reopen)
}
