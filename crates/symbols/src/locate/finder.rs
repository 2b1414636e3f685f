//! Finds the files that hold a binary's debug information, and checks that they are its own.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use elf::Elf;
use guard::RootedPath;
use profile::Identity;

use super::checked_file::CheckedFile;
use super::debuginfod::Debuginfod;
use super::found_file::{Access, FoundFile};
use crate::build_id::{DEBUG_DIRECTORY, debug_path, id_path};
use crate::descriptors;
use crate::problem::{Problem, ProblemLog};

/// A separate debug file, with the name by which `.debug/` beside the binary would provide it.
pub(crate) struct DebugFile {
    pub file: FoundFile,
    pub name: PathBuf,
}

#[derive(Clone)]
pub(crate) struct Finder {
    /// Every name that comes from a file is resolved below one of these.
    pub roots: Vec<PathBuf>,
    pub access: Access,
    pub debuginfod: Option<Arc<Debuginfod>>,
    pub log: ProblemLog,
}

impl Finder {
    /// A finder for the files of a process whose root directory is `root`.
    pub fn for_recording(root: &Path) -> Self {
        let mut roots = vec![root.to_owned(), "/".into()];
        roots.dedup();
        Self {
            roots,
            access: Access::Recording,
            debuginfod: None,
            log: ProblemLog::default(),
        }
    }

    pub fn open(&self, location: &RootedPath) -> Result<FoundFile, Problem> {
        let file = descriptors::following(location, |target| {
            if self.access == Access::Recording && target.is_planted() {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            CheckedFile::open(target, &self.log)
        });
        let file = file.map_err(|error| {
            self.log.note_if_shortage(location.path(), &error);
            Problem::Unreadable(location.path())
        })?;
        let found = FoundFile::new(file, self.access).map_err(|error| Problem::NotBinary {
            path: location.path(),
            cause: error.to_string(),
        })?;
        if found.elf.headers.is_cut_short {
            self.log
                .note(found.location.path(), "it is cut short".into());
        }
        Ok(found)
    }

    /// The first ELF file at one of `locations` that `is_wanted` accepts. If there is none, the
    /// files there that are not ELF files are noted as damaged.
    pub fn first(
        &self,
        locations: impl IntoIterator<Item = RootedPath>,
        is_wanted: impl Fn(&Elf) -> bool,
    ) -> Option<FoundFile> {
        let mut damaged = Vec::new();
        for location in locations {
            match self.open(&location) {
                Ok(file) if is_wanted(&file.elf) => return Some(file),
                Err(Problem::NotBinary { path, cause }) => damaged.push((path, cause)),
                _ => {}
            }
        }
        for (path, cause) in damaged {
            self.log.note(path, cause);
        }
        None
    }

    /// The path of `location` below its own root, and then below the others.
    pub fn everywhere(&self, location: RootedPath) -> Vec<RootedPath> {
        let others = self.roots.iter().filter(|root| **root != location.root);
        let mut locations: Vec<_> = others
            .map(|root| RootedPath::new(root, &location.inside))
            .collect();
        locations.insert(0, location);
        locations
    }

    /// The locations of an entry of a `.build-id` directory. This machine's directory serves archives
    /// too, because an id can name nothing but a file that was installed there.
    fn by_id(&self, path: &Path) -> Vec<RootedPath> {
        let mut locations: Vec<_> = self
            .roots
            .iter()
            .map(|r| RootedPath::new(r, path))
            .collect();
        locations.push(RootedPath::new("/", path));
        locations.dedup();
        locations
    }

    fn fetched(&self, what: &'static str, id: &[u8]) -> impl Iterator<Item = RootedPath> {
        let client = self.debuginfod.iter();
        client.filter_map(move |client| Some(RootedPath::on_host(&client.fetch(what, id)?)))
    }

    pub fn binary_by_id(&self, id: &[u8]) -> Option<FoundFile> {
        // RHEL 8 has the first kind of link, RHEL 7 and SLES the second.
        let links = ["/usr/lib", DEBUG_DIRECTORY].map(|top| id_path(top, id, ""));
        let locations = links.iter().flat_map(|link| self.by_id(link));
        let locations = locations.chain(self.fetched("executable", id));
        self.first(locations, |elf| elf.build_id() == Some(id))
    }

    /// The debug file of a binary that is, or was, at `location`.
    ///
    /// A file that a debuglink names must have the link's CRC, as in OProfile, unless it has the
    /// build-id that was recorded.
    pub fn debug_file(
        &self,
        location: &RootedPath,
        binary: Option<&Elf>,
        identity: &Identity,
    ) -> Option<DebugFile> {
        let recorded = match identity {
            Identity::BuildId(id) => Some(&id[..]),
            _ => None,
        };
        let id = recorded.or(binary.and_then(Elf::build_id));
        let by_id = |locations: &mut dyn Iterator<Item = RootedPath>| {
            let file = self.first(locations, |elf| elf.build_id() == id)?;
            let name = debug_path(id?).file_name()?.into();
            Some(DebugFile { file, name })
        };
        let installed = || {
            let path = debug_path(id?);
            let archived = location.beside(Path::new(".debug").join(path.file_name()?));
            by_id(&mut self.by_id(&path).into_iter().chain([archived]))
        };
        let linked = || {
            let (name, crc) = binary?.debuglink()?;
            let name = PathBuf::from(name.file_name()?);
            let file = self.first(self.debuglink_locations(location, &name), |elf| {
                let is_same = id.zip(elf.build_id()).map(|(a, b)| a == b);
                // A debug file often has its binary's name, so the binary may come up here.
                (elf.has_dwarf() || elf.has_symtab())
                    && is_same != Some(false)
                    && ((is_same.is_some() && recorded.is_some())
                        || elf.input.crc().ok() == Some(crc))
            })?;
            Some(DebugFile { file, name })
        };
        let fetched = || by_id(&mut self.fetched("debuginfo", id?));
        let mut found = installed().or_else(linked).or_else(fetched)?;
        binary.inspect(|binary| found.file.elf.move_to(binary));
        Some(found)
    }

    fn debuglink_locations(&self, binary: &RootedPath, name: &Path) -> Vec<RootedPath> {
        let beside = binary.beside(name).inside;
        let relative = beside.strip_prefix("/").unwrap_or(&beside);
        let global = Path::new(DEBUG_DIRECTORY);
        // Packages from before /bin and /lib became links into /usr keep the old directories.
        let unmerged = relative.strip_prefix("usr").ok();
        let paths = [
            Some(binary.beside(Path::new(".debug").join(name)).inside),
            Some(global.join(relative)),
            unmerged.map(|path| global.join(path)),
            Some(beside.clone()),
        ];
        let locations = paths.into_iter().flatten();
        let locations =
            locations.flat_map(|path| self.everywhere(RootedPath::new(&binary.root, path)));
        locations.collect()
    }

    /// The file that dwz split off `debug`, at `path` or by its `id`.
    pub fn supplement(&self, debug: &RootedPath, path: &Path, id: &[u8]) -> Option<FoundFile> {
        let named = self.everywhere(debug.beside(path)).into_iter();
        let locations = named.chain(self.by_id(&debug_path(id)));
        let locations = locations.chain(self.fetched("debuginfo", id));
        self.first(locations, |elf| elf.supplement_id().as_deref() == Some(id))
    }
}
