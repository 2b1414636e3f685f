//! Paths that are resolved below a directory as if it were `/`.

use std::path::{Path, PathBuf};

pub(crate) use guard::{DIRECTORY, ResolvedPath as Target, RootedPath as Place};

/// The regular file that `path` names below `root`, if there is one.
pub fn inside(root: &Path, path: &Path) -> Option<PathBuf> {
    let target = Place::new(root, path).follow().ok()?;
    target.open().ok().map(|_| target.place.path())
}
