//! The files of a session that are derived from its profile: `stats/` and the sample tree.

use profile::Profile;
use rustix::fs::AtFlags;

use crate::Result;
use crate::dir::{Dir, DirCursor, PRIVATE_FILE, SHARED_DIR, SHARED_FILE};
use crate::error::IfPresent;
use crate::file::MAX_FILE_SIZE;
use crate::jit::jit_object;
use crate::tree::stats::{self, STATS};
use crate::tree::{self, TOPS};

/// The files are made here and then moved, so that OProfile never sees a part of a tree.
const STAGING: &str = ".staging";

/// Derives `stats/` from `profile`, and the tree if `classic`. An older tree is removed.
pub fn derive_files(session: &Dir, profile: &Profile, classic: bool) -> Result<()> {
    session.remove(STAGING)?;
    let staging = session.make_dir(STAGING, SHARED_DIR)?.confined();
    let moved = fill(&staging, session, profile, classic).and_then(|()| {
        for name in TOPS.into_iter().chain([STATS]) {
            session
                .rename(name, &staging, format!("old {name}"))
                .if_present()?;
            staging.rename(name, session, name).if_present()?;
        }
        Ok(())
    });
    moved.and(session.remove(STAGING))
}

fn fill(staging: &Dir, session: &Dir, profile: &Profile, classic: bool) -> Result<()> {
    staging.make_dir(STATS, SHARED_DIR)?;
    let mut cursor = DirCursor::new(staging.dir(".")?);
    for (path, text) in stats::derive(&profile.books) {
        let (dir, name) = cursor.parent_of(&path)?;
        dir.create(name, text.as_bytes(), SHARED_FILE)?;
    }
    if !classic {
        return Ok(());
    }
    let tree = tree::derive(profile);
    for (path, file) in &tree.sample_files {
        let (dir, name) = cursor.parent_of(path)?;
        dir.create(name, &file.to_bytes(), SHARED_FILE)?;
    }
    for (path, &image) in &tree.jit_objects {
        if let Some(object) = jit_object(profile.image(image))
            && let Some(from) = session.dir_if_any(object.parent().unwrap_or(&object))?
            && let Some(source) = object.file_name().filter(|name| from.has(name))
        {
            let (dir, name) = cursor.parent_of(path)?;
            // Not every file system has links.
            if rustix::fs::linkat(&from, source, dir, name, AtFlags::empty()).is_err() {
                dir.create(name, &from.read(source, MAX_FILE_SIZE)?, PRIVATE_FILE)?;
            }
        }
    }
    Ok(())
}
