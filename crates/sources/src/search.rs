//! Finding the source files that debug information names.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use analysis::Pattern;
use guard::RootedPath;
use profile::{Image, Whereabouts};
use symbols::{Binary, Locator};

/// Several times the largest generated sources.
const MAX_SOURCE_SIZE: u64 = 128 << 20;

/// Where sources are looked for, and which of them are wanted.
///
/// An archive is not trusted: the names in its debug information lead only to files inside it,
/// or below a search directory that the user gave.
#[derive(Debug, Default)]
pub struct SourceSearch {
    search_dirs: Vec<PathBuf>,
    base_dirs: Vec<PathBuf>,
    included: Vec<Pattern>,
    excluded: Vec<Pattern>,
    /// The roots of the archives that are read, each with whether it was made with its sources.
    archives: Vec<(PathBuf, bool)>,
    /// Knows which binaries are in a container, where their sources are looked for too.
    locator: Option<Locator>,
}

pub struct SourceFile {
    /// The path to show: where the file was found, less any archive's root, or else its name in the
    /// debug information.
    pub path: PathBuf,
    /// Where to read it, unless that would be outside an archive, or private and outside a container.
    pub on_this_machine: Option<PathBuf>,
}

impl SourceFile {
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let Some(path) = &self.on_this_machine else {
            return Err(io::Error::other(
                "not in the archive or the container: name your copy with --search-dirs, which \
                 may be /",
            ));
        };
        // A device or a FIFO might never end; nor might a file in `/proc`, whose size is 0.
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        } else if metadata.len() > MAX_SOURCE_SIZE {
            return Err(io::Error::other(format!(
                "larger than the limit of {MAX_SOURCE_SIZE} bytes"
            )));
        }
        let mut text = Vec::new();
        (open(path)?.take(metadata.len())).read_to_end(&mut text)?;
        Ok(text)
    }

    /// Whether the owner of `binary` may be unable to read it. Debug information can name any file
    /// at all, and must not get somebody else's secret into what is passed on.
    pub fn is_secret_from(&self, binary: Option<&Binary>) -> bool {
        let author = binary.and_then(|binary| Some(binary.path.metadata().ok()?.uid()));
        let file = self.on_this_machine.as_ref().map(|path| path.metadata());
        matches!(file, Some(Ok(file))
            if file.mode() & 0o004 == 0 && author != Some(0) && author != Some(file.uid()))
    }
}

impl SourceSearch {
    pub fn new(archives: Vec<(PathBuf, bool)>) -> Self {
        Self {
            archives,
            ..Self::default()
        }
    }

    /// Makes the search look below `search_dirs` first. For that, a name loses the first of
    /// `base_dirs` that it starts with.
    pub fn with_directories(self, search_dirs: Vec<OsString>, base_dirs: Vec<OsString>) -> Self {
        let both_forms = |dir: OsString| [canonical(dir.clone().into()), dir.into()];
        Self {
            search_dirs: search_dirs.into_iter().map(PathBuf::from).collect(),
            base_dirs: base_dirs.into_iter().flat_map(both_forms).collect(),
            ..self
        }
    }

    pub fn with_locator(self, locator: &Locator) -> Self {
        let locator = Some(locator.clone());
        Self { locator, ..self }
    }

    pub fn with_filters(self, included: &[OsString], excluded: &[OsString]) -> Self {
        let pattern =
            |glob: &OsString| Pattern::new(glob).or_file(std::fs::canonicalize(glob).ok());
        let patterns = |globs: &[OsString]| globs.iter().map(pattern).collect();
        Self {
            included: patterns(included),
            excluded: patterns(excluded),
            ..self
        }
    }

    pub(crate) fn has_directories(&self) -> bool {
        !self.search_dirs.is_empty()
    }

    /// Whether `image` may have come with an archive, so that its source names are not trusted.
    pub(crate) fn is_archived(&self, image: &Image) -> bool {
        image.whereabouts != Whereabouts::Host && !self.archives.is_empty()
    }

    /// The root of the container that `image` was found in, if it was found in one.
    pub(crate) fn container_of(&self, image: &Image) -> Option<PathBuf> {
        self.locator.as_ref()?.process_root(image)
    }

    /// Finds the file that the debug information of `image` calls `name`.
    pub fn locate(&self, name: &Path, image: &Image) -> SourceFile {
        let here = |path: PathBuf| {
            let path = canonical(path);
            SourceFile {
                on_this_machine: Some(path.clone()),
                path,
            }
        };
        let bytes = name.as_os_str().as_bytes();
        let mut bases = self.base_dirs.iter().map(|dir| dir.as_os_str().as_bytes());
        let rest = bases
            .find_map(|base| bytes.strip_prefix(base))
            .unwrap_or(bytes);
        let rest = Path::new(OsStr::from_bytes(rest));
        let rest = rest.strip_prefix("/").unwrap_or(rest);
        let mut candidates = self.search_dirs.iter().map(|dir| dir.join(rest));
        if let Some(found) = candidates.find(|path| path.is_file()) {
            return here(found);
        }
        if let Some(root) = self.container_of(image) {
            // The binary may have been built outside. But a container's root user is no reason to
            // show this machine's private files.
            let outside = here(name.to_owned());
            let inside = symbols::inside(&root, name);
            if inside.is_none() && !is_private(&outside.path) {
                return outside;
            }
            return SourceFile {
                path: name.to_owned(),
                on_this_machine: inside,
            };
        }
        if !self.is_archived(image) {
            return here(name.to_owned());
        }
        let holds_image = |root: &Path| match &image.whereabouts {
            Whereabouts::Archive(path) | Whereabouts::InSession(path) => path.starts_with(root),
            Whereabouts::Host => false,
        };
        let mut roots = self
            .archives
            .iter()
            .filter(|(root, sources)| *sources && holds_image(root));
        SourceFile {
            path: name.to_owned(),
            on_this_machine: roots.find_map(|(root, _)| symbols::inside(root, name)),
        }
    }

    /// Whether the filters keep `file`. They match its whole path or any one component.
    pub fn wants(&self, file: &SourceFile) -> bool {
        let any = |patterns: &[Pattern]| {
            let mut parts = file.path.iter().map(Path::new).chain([&*file.path]);
            parts.any(|part| patterns.iter().any(|pattern| pattern.matches(part)))
        };
        (self.included.is_empty() || any(&self.included)) && !any(&self.excluded)
    }
}

/// The lines of a source file, each with whether a carriage return ends it. Compilers count a
/// lone one as the end of a line too.
pub fn source_lines(text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    let lines = text
        .split_inclusive(|&byte| byte == b'\n')
        .flat_map(|line| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let parts = line.split_inclusive(|&byte| byte == b'\r');
            parts.chain(line.is_empty().then_some(line))
        });
    lines.map(|line| {
        line.strip_suffix(b"\r")
            .map_or((line, false), |line| (line, true))
    })
}

/// Whether the file, or a directory on the way to it, is closed to some users.
fn is_private(path: &Path) -> bool {
    let lacks = |path: &Path, bit| path.metadata().is_ok_and(|file| file.mode() & bit == 0);
    lacks(path, 0o004) || (path.ancestors().skip(1)).any(|directory| lacks(directory, 0o001))
}

/// Below `/proc/PID/root`, a link that the process has made meanwhile must not lead outside.
fn open(path: &Path) -> io::Result<File> {
    let root = PathBuf::from_iter(path.iter().take(4));
    match path.strip_prefix(&root) {
        Ok(inside) if root.starts_with("/proc") && root.ends_with("root") => {
            RootedPath::new(&root, inside).follow()?.open()
        }
        _ => File::open(path),
    }
}

fn canonical(path: PathBuf) -> PathBuf {
    path.canonicalize()
        .or_else(|_| std::path::absolute(&path))
        .unwrap_or(path)
}
