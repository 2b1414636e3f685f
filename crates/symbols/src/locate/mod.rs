//! Finds an image's binary: at its path, in an archive, a root or a container, or in the `-p`
//! directories.

mod checked_file;
mod debuginfod;
mod finder;
mod found_file;
mod image_path;
mod process_roots;
mod stored_functions;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use guard::RootedPath;
use profile::{Identity, Image, ImageKind, Whereabouts};

use crate::descriptors::{following, is_shortage};
use crate::problem::{Error, Problem, ProblemLog};
use debuginfod::Debuginfod;
use found_file::Access;
use image_path::{ImagePath, may_be};
use process_roots::ProcessRoots;

pub(crate) use checked_file::CheckedFile;
pub(crate) use finder::Finder;
pub(crate) use found_file::FoundFile;

/// Where binaries are looked for, and when.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub root: Option<PathBuf>,
    pub image_dirs: Vec<PathBuf>,
    pub debuginfod: bool,
    /// Whether an image with stored names is not searched for more. That suits a running recording,
    /// whose recorder has just read the same files.
    pub trusts_stored_names: bool,
}

/// Finds the files of images. It is cheap to clone.
#[derive(Clone)]
pub struct Locator(Arc<Shared>);

impl std::fmt::Debug for Locator {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = out.debug_struct("Locator");
        fields.field("root", &self.0.root).finish_non_exhaustive()
    }
}

struct Shared {
    root: Option<PathBuf>,
    image_path: ImagePath,
    process_roots: OnceLock<ProcessRoots>,
    debuginfod: Option<Arc<Debuginfod>>,
    has_explained_mtime: AtomicBool,
    trusts_stored_names: bool,
}

impl Locator {
    pub fn new(search: Search, archives: &[&Path]) -> Result<Self, Error> {
        let mut roots = archives.to_vec();
        roots.extend(search.root.as_deref());
        Ok(Self(Arc::new(Shared {
            image_path: ImagePath::new(&search.image_dirs, &roots)?,
            root: search.root,
            process_roots: OnceLock::new(),
            debuginfod: search.debuginfod.then(Arc::default),
            has_explained_mtime: AtomicBool::new(false),
            trusts_stored_names: search.trusts_stored_names,
        })))
    }

    /// Also looks for each binary in the root that `choose` gives, such as `/proc/7/root`. That
    /// function gets a test of whether a root has the binary. Unless such roots `come_first`, it is
    /// called only for a binary that is not on this machine. Later calls of this method do nothing.
    pub fn search_process_roots(
        &self,
        choose: impl Fn(&dyn Fn(&Path) -> bool) -> Option<PathBuf> + Send + Sync + 'static,
        come_first: bool,
    ) {
        (self.0.process_roots).get_or_init(|| ProcessRoots::new(Box::new(choose), come_first));
    }

    /// The process's root that has the very build of `image` at its path, unless that root
    /// is this machine's. The image's debug files and sources are looked for there first.
    pub fn process_root(&self, image: &Image) -> Option<PathBuf> {
        let is_on_host = image.whereabouts == Whereabouts::Host && self.0.root.is_none();
        let roots = self.0.process_roots.get().filter(|_| is_on_host)?;
        roots.root_of(image)
    }

    pub(crate) fn may_have_more_names(&self, image: &Image) -> bool {
        !self.0.trusts_stored_names || image.functions.is_empty()
    }

    /// The path that specifications match and symbol reports print. Without `-p`, it opens no file.
    pub fn resolve(&self, image: &Image) -> PathBuf {
        use ImageKind::{File, Module, Vmlinux};
        if !matches!(image.kind, File | Module | Vmlinux) {
            return image.path.clone();
        }
        let is_recorded = image.identity != Identity::Unrecorded;
        if is_recorded && self.0.image_path.is_empty() {
            return image.path.clone();
        }
        let location = match self.at_its_path(image).next() {
            // What is a link here may have been a file where the process ran.
            Some(_) if is_recorded => None,
            Some(location) => Some(location),
            None => <[RootedPath; 1]>::try_from(self.in_image_path(image))
                .ok()
                .map(|[location]| location),
        };
        location.map_or_else(|| image.path.clone(), |location| location.inside)
    }

    /// The directories that stand for `/` when the files of `image` are sought.
    fn roots(&self, image: &Image) -> Vec<PathBuf> {
        let mut roots = match &image.whereabouts {
            Whereabouts::Host => Vec::new(),
            Whereabouts::Archive(archive) => vec![archive.clone()],
            Whereabouts::InSession(file) => return Vec::from_iter(file.parent().map(Into::into)),
        };
        roots.extend(self.0.root.clone());
        if roots.is_empty() {
            roots.extend(self.process_root(image));
            roots.push("/".into());
        }
        roots
    }

    pub(crate) fn finder(&self, image: &Image) -> Finder {
        Finder {
            roots: self.roots(image),
            access: Access::Reporting,
            debuginfod: self.0.debuginfod.clone(),
            log: ProblemLog::default(),
        }
    }

    fn locations(&self, image: &Image) -> impl Iterator<Item = RootedPath> {
        let inside = match &image.whereabouts {
            Whereabouts::InSession(file) => Path::new(file.file_name().unwrap_or_default()),
            _ => &image.path,
        };
        let roots = self.roots(image).into_iter();
        roots.map(move |root| RootedPath::new(root, inside))
    }

    /// The files that are at the recorded path of `image`, below each of its roots.
    pub(crate) fn at_its_path(&self, image: &Image) -> impl Iterator<Item = RootedPath> {
        self.locations(image).filter_map(|location| {
            let found = following(&location, |t| Ok(may_be(image, &t).then_some(t.place)));
            // After these errors a file may well be there, and opening it will tell the cause.
            found.unwrap_or_else(|error| {
                let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
                (is_denied || is_shortage(&error)).then_some(location)
            })
        })
    }

    fn in_image_path(&self, image: &Image) -> Vec<RootedPath> {
        self.0.image_path.find(image, &self.roots(image))
    }

    /// Where the binary of `image` is, or would be.
    pub(crate) fn location_of(&self, image: &Image, binary: Option<&FoundFile>) -> RootedPath {
        let found = binary.map(|binary| binary.location.clone());
        let expected = || self.locations(image).next();
        found.or_else(expected).unwrap_or(RootedPath::new("/", "/"))
    }

    /// The path that warnings name.
    pub(crate) fn expected_path(&self, image: &Image) -> PathBuf {
        let first = self.locations(image).next();
        first.map_or_else(|| image.path.clone(), |location| location.path())
    }

    /// The one file that an image without an identity stands for.
    pub(crate) fn only_location(&self, image: &Image) -> Result<RootedPath, Problem> {
        if let Some(location) = self.at_its_path(image).next() {
            return Ok(location);
        }
        let mut hits = self.in_image_path(image);
        match hits.pop() {
            Some(location) if hits.is_empty() => Ok(location),
            Some(_) => Err(Problem::Ambiguous(self.expected_path(image))),
            None => Err(Problem::NotFound(self.expected_path(image))),
        }
    }

    /// The binary of `image`. If an identity was recorded, the file has it.
    pub(crate) fn binary(&self, image: &Image, finder: &Finder) -> Result<FoundFile, Problem> {
        let mut problem = None;
        match image.identity {
            Identity::Unrecorded => return finder.open(&self.only_location(image)?),
            Identity::Unavailable => return Err(Problem::Unreadable(self.expected_path(image))),
            Identity::BuildId(_) | Identity::SizeAndTime { .. } => {}
        }
        let own = self.at_its_path(image);
        let own = own.filter(|_| image.kind != ImageKind::Kallsyms);
        let elsewhere = std::iter::once_with(|| self.in_image_path(image)).flatten();
        let is_wanted = |file: &FoundFile| {
            file.has_identity(&image.identity) && stored_functions::agree(image, file, finder)
        };
        for location in own.chain(elsewhere) {
            match finder.open(&location) {
                Ok(file) if is_wanted(&file) => return Ok(file),
                Ok(_) => problem.get_or_insert(Problem::Replaced(location.path())),
                Err(error) => problem.get_or_insert(error),
            };
        }
        let fetched = match &image.identity {
            Identity::BuildId(id) => finder.binary_by_id(id),
            _ => None,
        };
        fetched.ok_or_else(|| problem.unwrap_or(Problem::NotFound(self.expected_path(image))))
    }

    /// Checks the modification time of a binary for which no identity was recorded.
    pub(crate) fn check_mtime(&self, image: &Image, binary: &FoundFile) -> Option<Problem> {
        let path = binary.location.path();
        let is_exempt =
            image.identity != Identity::Unrecorded || matches!(image.kind, ImageKind::Jit { .. });
        if is_exempt || (image.mtime == binary.mtime && image.mtime != 0) {
            None
        } else if image.mtime == 0 {
            Some(Problem::Unchecked(path))
        } else {
            let is_first = !self.0.has_explained_mtime.swap(true, Ordering::Relaxed);
            Some(Problem::Modified { path, is_first })
        }
    }

    /// Why the `-p` directories could not be searched to their end.
    pub(crate) fn search_problems(&self) -> Vec<Problem> {
        self.0.image_path.log.problems()
    }

    /// Why `--debuginfod` could not work. Only the first call returns the problem.
    pub(crate) fn debuginfod_problem(&self) -> Option<Problem> {
        self.0.debuginfod.as_ref()?.take_problem()
    }
}

/// The regular file that `path` names below `root`, if there is one.
pub fn inside(root: &Path, path: &Path) -> Option<PathBuf> {
    let path = RootedPath::new(root, path);
    following(&path, |target| target.open().map(|_| target.place.path())).ok()
}
