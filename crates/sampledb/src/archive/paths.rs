//! Where things are in an archive.

use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use crate::SAMPLES;
use crate::dir::MAX_DIRECTORY_DEPTH;
use crate::tree::TOPS;

/// Where the sessions are, below the root.
pub const ARCHIVED_SESSION_DIR: &str = "var/lib/oprofile/";
/// An empty file of this name beside the sessions says that source files lie at their own paths
/// below the root.
pub const SOURCES_MARKER: &str = "with-sources";

/// The root of an unpacked archive. `tar czf run.tar.gz DIR` puts it one level down.
pub fn root_in(unpacked: &Path) -> PathBuf {
    let holds_sessions = |root: &PathBuf| root.join(ARCHIVED_SESSION_DIR).join(SAMPLES).is_dir();
    let below = std::fs::read_dir(unpacked).into_iter().flatten().flatten();
    let mut candidates = std::iter::once(unpacked.to_owned()).chain(below.map(|e| e.path()));
    candidates
        .find(holds_sessions)
        .unwrap_or_else(|| unpacked.to_owned())
}

/// The session directory of an archive that has none in the usual place: OProfile before 1.2
/// left the sessions at their original path.
pub fn session_dir_in(root: &Path) -> Option<PathBuf> {
    if root.join(ARCHIVED_SESSION_DIR).join(SAMPLES).is_dir() {
        return None;
    }
    let entries = WalkDir::new(root)
        .max_depth(MAX_SEARCH_DEPTH)
        .sort_by_file_name();
    let entries = entries.into_iter().flatten().take(MAX_SEARCH_ENTRIES);
    let mut tops = entries.filter(|entry| TOPS.iter().any(|&top| entry.file_name() == top));
    tops.find_map(|top| {
        let samples = top.path().ancestors().nth(2)?;
        let session_dir = samples.parent().filter(|_| top.depth() >= 3)?;
        samples.ends_with(SAMPLES).then(|| session_dir.to_owned())
    })
}

/// A mistyped `archive:/` must not search the whole machine.
const MAX_SEARCH_DEPTH: usize = 24;
const MAX_SEARCH_ENTRIES: usize = 50_000;

/// `name` as a plain relative path, unless it leads above the root or is too deep.
pub fn confine(name: &Path) -> Option<PathBuf> {
    let mut inside = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir if !inside.pop() => return None,
            _ => {}
        }
    }
    (inside.iter().count() <= MAX_DIRECTORY_DEPTH).then_some(inside)
}
