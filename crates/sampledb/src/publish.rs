//! What a session holds beside its profile file: JIT objects, `stats/` and the sample tree.

use std::path::Path;

use profile::{Image, Profile, Whereabouts};
use rustix::fs::AtFlags;

use crate::dir::{Dir, Filler, PRIVATE_FILE, SHARED_DIR, SHARED_FILE};
use crate::error::IfPresent;
use crate::file::MAX_FILE_SIZE;
use crate::session::jit_object;
use crate::tree::stats::{self, STATS};
use crate::tree::{self, TOPS};
use crate::{Error, Result};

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
    let mut filler = Filler::new(staging.dir(".")?);
    for (path, text) in stats::derive(&profile.books) {
        let (dir, name) = filler.parent_of(&path)?;
        dir.create(name, text.as_bytes(), SHARED_FILE)?;
    }
    if !classic {
        return Ok(());
    }
    let tree = tree::derive(profile);
    for (path, file) in &tree.sample_files {
        let (dir, name) = filler.parent_of(path)?;
        dir.create(name, &file.to_bytes(), SHARED_FILE)?;
    }
    for (path, &image) in &tree.jit_objects {
        if let Some(object) = jit_object(profile.image(image))
            && let Some(from) = session.dir_if_any(object.parent().unwrap_or(&object))?
            && let Some(source) = object.file_name().filter(|name| from.has(name))
        {
            let (dir, name) = filler.parent_of(path)?;
            // Not every file system has links.
            if rustix::fs::linkat(&from, source, dir, name, AtFlags::empty()).is_err() {
                dir.create(name, &from.read(source, MAX_FILE_SIZE)?, PRIVATE_FILE)?;
            }
        }
    }
    Ok(())
}

/// Stores the code of a JIT image. It is memory of the profiled process, so only for the owner.
pub fn store_jit_object(session: &Dir, image: &Image, elf: &[u8]) -> Result<()> {
    let path = jit_object(image).ok_or_else(|| Error::invalid(&image.path, "not JIT code"))?;
    let mut filler = Filler::new(session.dir(".")?);
    let (dir, name) = filler.parent_of(&path)?;
    dir.replace(&name.to_string_lossy(), elf, PRIVATE_FILE, false)?;
    Ok(())
}

/// Stores the JIT objects that `profile` has elsewhere: in a tree, or in another session.
pub fn adopt_jit_objects(session: &Dir, profile: &Profile) -> Result<()> {
    for (_, image) in profile.images() {
        if let Whereabouts::InSession(source) = &image.whereabouts
            && jit_object(image).is_some_and(|stored| !session.has(stored))
            && let Some(elf) = read_jit_object(source)?
        {
            store_jit_object(session, image, &elf)?;
        }
    }
    Ok(())
}

fn read_jit_object(path: &Path) -> Result<Option<Vec<u8>>> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Ok(None);
    };
    let parent = Dir::open(parent).map(Dir::confined);
    parent
        .and_then(|dir| dir.read(name, MAX_FILE_SIZE))
        .if_present()
}
