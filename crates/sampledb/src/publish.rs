//! The files of a session that are derived from its profile: `stats/` and the sample tree. Only
//! OProfile's own tools need them.

use profile::{Notice, Profile};
use rustix::fs::AtFlags;

use crate::dir::{Dir, DirCursor, PRIVATE_FILE, SESSION_DIR, SESSION_FILE};
use crate::error::IfPresent;
use crate::jit::jit_object;
use crate::trash::Trash;
use crate::tree::stats::{self, STATS};
use crate::tree::{self, DERIVED, TOPS};
use crate::{Error, Result};

/// The files are made here and then moved, so that OProfile never sees a part of a tree.
const STAGING: &str = ".staging";

/// Which files are derived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Derived {
    Stats,
    StatsAndTree,
}

pub struct Publisher<'a> {
    pub session: &'a Dir,
    pub profile: &'a Profile,
    pub trash: &'a Trash,
    pub max_file_size: u64,
}

impl Publisher<'_> {
    /// Derives `files` in place of older ones, and returns how many files and directories that
    /// made. After a failure, which is only a warning, the session has no tree.
    pub fn publish(&self, files: Derived) -> Result<usize, Notice> {
        let derive = |files| self.trash.making_room(|| self.derive(files));
        derive(files).map_err(|error| {
            let discarded = DERIVED.map(|name| self.trash.discard(self.session, name));
            if files == Derived::StatsAndTree {
                let _ = derive(Derived::Stats);
            }
            match discarded.into_iter().find_map(Result::err) {
                None => tree::warning_of_no_tree(&error),
                Some(obstacle) => Notice::warning(format!(
                    "{error}; OProfile's own tools would read an outdated sample tree, \
                     which has to be deleted ({obstacle})"
                )),
            }
        })
    }

    fn derive(&self, files: Derived) -> Result<usize> {
        let session = self.session;
        self.trash.discard(session, STAGING)?;
        let staging = session.make_dir(STAGING, SESSION_DIR)?.confined();
        let moved = self.fill(&staging, files).and_then(|made| {
            // All of the old tree goes first, so that the two are never mixed.
            for name in DERIVED {
                let old = format!("old {name}");
                session.rename(name, &staging, old).if_present()?;
            }
            for name in TOPS.into_iter().chain([STATS]) {
                staging.rename(name, session, name).if_present()?;
            }
            Ok(made)
        });
        let discarded = self.trash.discard(session, STAGING);
        moved.and_then(|made| discarded.map(|()| made))
    }

    fn fill(&self, staging: &Dir, files: Derived) -> Result<usize> {
        staging.make_dir(STATS, SESSION_DIR)?;
        let mut cursor = DirCursor::new(staging.dir(".")?, SESSION_DIR);
        for (path, text) in stats::derive(&self.profile.books) {
            let (dir, name) = cursor.parent_of(&path)?;
            dir.create(name, text.as_bytes(), SESSION_FILE)?;
        }
        if files == Derived::StatsAndTree {
            self.write_tree(&mut cursor)?;
        }
        Ok(cursor.names_passed)
    }

    fn write_tree(&self, cursor: &mut DirCursor) -> Result<()> {
        let tree = tree::derive(self.profile);
        for (path, file) in &tree.sample_files {
            let bytes = file.to_bytes_within(self.max_file_size);
            let bytes = bytes.map_err(|e| Error::invalid(&self.session.path().join(path), e))?;
            let (dir, name) = cursor.parent_of(path)?;
            dir.create(name, &bytes, SESSION_FILE)?;
        }
        for (path, &image) in &tree.jit_objects {
            if let Some(object) = jit_object(self.profile.image(image))
                && let Some(from) = self
                    .session
                    .dir_if_any(object.parent().unwrap_or(&object))?
                && let Some(source) = object.file_name().filter(|name| from.has(name))
            {
                let (dir, name) = cursor.parent_of(path)?;
                // Not every file system has links.
                if rustix::fs::linkat(&from, source, dir, name, AtFlags::empty()).is_err() {
                    let code = from.read(source, self.max_file_size)?;
                    let _ = guard::let_caller_read(dir.create(name, &code, PRIVATE_FILE)?);
                }
            }
        }
        Ok(())
    }
}
