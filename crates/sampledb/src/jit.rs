//! The compiled code that a session keeps, as one ELF file for each process.

use std::path::{Path, PathBuf};

use profile::{Image, ImageKind, Profile, Whereabouts};

use crate::dir::{Dir, DirCursor, PRIVATE_FILE, SESSION_DIR, Survives};
use crate::error::IfPresent;
use crate::file::{self, MAX_FILE_SIZE};
use crate::{Error, Result};

/// The directory that holds a session's JIT objects. The tree has links to them.
const JIT: &str = "jit";

/// Where a session keeps the code of `image`, if that is JIT code. Process ids get used again,
/// so each object has a directory of its own.
pub fn jit_object(image: &Image) -> Option<PathBuf> {
    let ImageKind::Jit { tgid } = image.kind else {
        return None;
    };
    Some(format!("{JIT}/{:08x}/{tgid}.jo", file::image_key(image)).into())
}

/// Stores the code of a JIT image. It is memory of the profiled process, so only the owner and
/// sudo's caller can read it, even in a session that a group shares.
pub fn store_jit_object(session: &Dir, image: &Image, elf: &[u8]) -> Result<()> {
    let path = jit_object(image).ok_or_else(|| Error::invalid(&image.path, "not JIT code"))?;
    let mut cursor = DirCursor::new(session.dir(".")?, SESSION_DIR);
    let (dir, name) = cursor.parent_of(&path)?;
    let file = dir.replace(
        &name.to_string_lossy(),
        elf,
        PRIVATE_FILE,
        Survives::ProcessDeath,
    )?;
    // If this fails, so it does for the session, where it is reported.
    let _ = guard::let_caller_read(file);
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
