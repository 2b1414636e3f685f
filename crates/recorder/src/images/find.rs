//! Finds the very file behind a mapping.
//!
//! The process, its container or the file may be gone, and another file may have the path. So a
//! file is used only if it is the one that the kernel described.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use decode::{FileId, Mapped};
use profile::{Identity, Image, ImageKind};
use rustix::io::Errno;

use super::version::{FileVersion, change_time};
use crate::clock;

const GONE: &str = "it was deleted or replaced before it could be opened";
const UNREADABLE: &str = "this user may not read it";
const NO_DESCRIPTOR: &str = "there was no descriptor left to open it (ulimit -n)";

/// How mappings refer to a file. A path is kept as plain bytes, which compare much faster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum FileKey {
    BuildId(OsString, Vec<u8>),
    /// The path, the device, and the inode's number and generation.
    Inode(OsString, (u32, u32), u64, u64),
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

    pub fn path(&self) -> &Path {
        let (Self::BuildId(path, _) | Self::Inode(path, ..)) = self;
        Path::new(path)
    }
}

pub(super) struct FoundFile {
    pub key: FileKey,
    pub image: Image,
    pub file: File,
    pub version: FileVersion,
    /// The process that mapped the file.
    pub pid: u32,
}

/// Whatever was at a mapping's path just after it was mapped. Nothing has been checked yet.
pub(super) struct EarlyHandle {
    handle: File,
    pub metadata: Metadata,
}

impl EarlyHandle {
    /// Is quick, and reads nothing.
    pub fn open(pid: u32, path: &Path) -> Option<Self> {
        let in_its_root =
            || guard::hold(&host::proc_dir(pid)?.join("root").join(relative(path))).ok();
        // The way through `/proc` is several times slower, and only a container needs it.
        let handle = guard::hold(path).ok().or_else(in_its_root)?;
        let metadata = handle.metadata().ok()?;
        Some(Self { handle, metadata })
    }
}

/// A mapping of the file at `path`, whose file is sought.
pub(super) struct Search<'a> {
    pub mapped: &'a Mapped<'a>,
    pub path: &'a Path,
    /// When the file was mapped, on the monotonic clock, if that is known.
    pub time: Option<u64>,
}

impl Search<'_> {
    /// The file, or why it cannot be had. `family` is the process and its ancestors, which are
    /// asked in turn for their view of the file system.
    pub fn run(&self, family: impl Iterator<Item = u32>) -> Result<FoundFile, &'static str> {
        let mut reason = GONE;
        let relative = relative(self.path);
        let roots = family.filter_map(|pid| Some(host::proc_dir(pid)?.join("root")));
        let paths = roots.chain(["/".into()]).map(|root| root.join(relative));
        let by_link = self.links().map(|link| (link, false));
        for (location, is_by_path) in by_link.chain(paths.map(|path| (path, true))) {
            let opened = guard::hold(&location);
            let opened = opened.and_then(|handle| reopen(&handle, is_by_path.then_some(relative)));
            match opened {
                Ok(file) => match self.identify(file) {
                    Some(found) if !(is_by_path && self.rules_out(&found.version)) => {
                        return Ok(found);
                    }
                    _ => reason = GONE,
                },
                Err(error) if is_by_path => reason = explain(&error),
                Err(_) => {}
            }
        }
        Err(reason)
    }

    /// A file that is likely the one, which is quick because nothing of it is read.
    pub fn open(&self) -> Option<File> {
        let relative = relative(self.path);
        let by_path = host::proc_dir(self.mapped.pid)?.join("root").join(relative);
        let by_link = self.links().map(|link| (link, None));
        let locations = by_link.chain([(by_path, Some(relative))]);
        let mut files =
            locations.flat_map(|(location, path)| reopen(&guard::hold(&location)?, path));
        files.find(|file| file.metadata().is_ok_and(|found| self.allows(&found)))
    }

    fn allows(&self, file: &Metadata) -> bool {
        // Btrfs and overlayfs show `stat` another device than they show the kernel.
        !matches!(self.mapped.id, FileId::Inode { number, .. } if number != file.ino())
    }

    /// The file, if `early` is it. It may have been deleted by now.
    pub fn try_early(&self, early: &EarlyHandle) -> Option<FoundFile> {
        let file = reopen(&early.handle, Some(relative(self.path))).ok()?;
        let mut found = self.identify(file)?;
        // Deleting it has changed its inode, but not its contents.
        if found.file.metadata().ok()?.modified().ok() == early.metadata.modified().ok() {
            found.version.changed = change_time(&early.metadata);
        }
        (!self.rules_out(&found.version)).then_some(found)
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
        host::proc_dir(self.mapped.pid)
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

    /// `None` if `file` does not have the mapping's inode or build-id.
    fn identify(&self, file: File) -> Option<FoundFile> {
        let metadata = file.metadata().ok().filter(|found| self.allows(found))?;
        let (version, mtime) = FileVersion::of(&file)?;
        let is_the_one = match (self.mapped.id, &version.identity) {
            (FileId::BuildId(id), Identity::BuildId(found)) => found == id,
            (FileId::BuildId(_), _) => false,
            _ => true,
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

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Opens `handle` if it is a regular file. The kernel reports paths without links, so if the
/// file's real path does not end with the `reported` one, a link on the way has been planted.
fn reopen(handle: &File, reported: Option<&Path>) -> io::Result<File> {
    let link = guard::path_of(handle);
    let is_at = |path: &Path| {
        let real = std::fs::read_link(&link).unwrap_or_default();
        let real = real.as_os_str().as_bytes();
        let real = real.strip_suffix(b" (deleted)").unwrap_or(real);
        Path::new(OsStr::from_bytes(real)).ends_with(path)
    };
    if !handle.metadata()?.is_file() || !reported.is_none_or(is_at) {
        return Err(ErrorKind::NotFound.into());
    }
    File::open(link)
}
