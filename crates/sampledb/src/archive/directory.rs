//! Writing an archive as a directory.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use profile::Notice;
use rustix::io::Errno;

use super::builder::{ArchiveBuilder, ArchivedSession};
use super::member::{Member, MemberData, OpenMember, left_out};
use crate::dir::{Dir, DirCursor, PRIVATE_DIR};
use crate::tree::{self, DERIVED};
use crate::{Error, PROFILE_FILE, Result, sharing};

const DRAFT: &str = ".oparchive.new";

impl ArchiveBuilder {
    /// Writes the files below `root`, in place of any with the same names. Returns a warning for
    /// each thing that is left out: a file that cannot be read, a binary or a source whose name the
    /// file system forbids, or a sample tree that cannot be written beside its profile file.
    pub fn write_directory(&self, root: &Path) -> Result<Vec<Notice>> {
        self.check(root)?;
        let identity = |path: &Path| path.metadata().map(|m| (m.dev(), m.ino())).ok();
        for ArchivedSession { origin, inside } in &self.sessions {
            if identity(origin).is_some_and(|id| identity(&root.join(inside)) == Some(id)) {
                let problem = "the archive would overwrite its own source";
                return Err(Error::invalid(root, problem));
            }
        }
        let top = Dir::open_or_make(root, PRIVATE_DIR)?.confined();
        self.superseded().try_for_each(|name| remove(&top, &name))?;

        let mut cursor = DirCursor::new(top.dir(".")?, PRIVATE_DIR);
        let (mut warnings, mut without_tree) = (Vec::new(), Vec::new());
        let mut not_shared = None;
        for member in &self.members {
            let session = self.session_with_derived_file(&member.name);
            if session.is_some_and(|session| without_tree.contains(&session)) {
                continue;
            }
            let Some(source) = member.open_or_warn(&mut warnings) else {
                continue;
            };
            let error = match write(&mut cursor, member, source) {
                Ok(Some(file)) if not_shared.is_none() => {
                    not_shared = guard::let_caller_read(file).err();
                    continue;
                }
                Ok(_) => continue,
                Err(error) => error,
            };
            let is_extra = matches!(
                member.data,
                MemberData::File | MemberData::FileBelow(_) | MemberData::Directory
            );
            match session {
                Some(session) => {
                    // OProfile would take a part of a tree for the whole.
                    for name in DERIVED {
                        remove(&top, &session.join(name))?;
                    }
                    if !self.has(&session.join(PROFILE_FILE)) {
                        return Err(error);
                    }
                    without_tree.push(session);
                    warnings.push(tree::warning_of_no_tree(&error));
                }
                None if is_extra && is_forbidden_name(&error) => warnings.push(left_out(&error)),
                None => return Err(error),
            }
        }
        warnings.extend(not_shared.map(|problem| sharing::warning(root, &problem)));
        Ok(warnings)
    }

    /// The session of the archive whose tree or `stats/` holds the member `name`, if one does.
    fn session_with_derived_file(&self, name: &Path) -> Option<&Path> {
        let mut sessions = self.sessions.iter().map(|session| session.inside.as_path());
        sessions.find(|session| {
            let inside = name.strip_prefix(session);
            inside.is_ok_and(|inside| DERIVED.iter().any(|top| inside.starts_with(top)))
        })
    }
}

/// Returns the new file, unless `member` is a directory.
fn write(cursor: &mut DirCursor, member: &Member, mut source: OpenMember) -> Result<Option<File>> {
    let (dir, name) = cursor.parent_of(&member.name)?;
    if source.is_directory() {
        let made = dir.make_dir(name, PRIVATE_DIR)?;
        if matches!(member.data, MemberData::SessionDirectory) {
            // An older archive may have left it open. Not every file system has modes.
            let _ = guard::close_to_strangers(&made, dir);
            let _ = guard::let_caller_read(&made);
        }
        return Ok(None);
    }
    dir.remove(DRAFT)?;
    let mut file = dir.create(DRAFT, &[], source.mode)?;
    let mtime = SystemTime::UNIX_EPOCH + Duration::from_secs(source.mtime);
    io::copy(&mut source.contents, &mut file)
        .and_then(|_| file.set_modified(mtime))
        .and_then(|()| Ok(rustix::fs::renameat(dir, DRAFT, dir, name)?))
        .map_err(|error| {
            let _ = dir.remove(DRAFT);
            dir.error("write", name, error)
        })?;
    Ok(Some(file))
}

fn remove(top: &Dir, path: &Path) -> Result<()> {
    let parent = top.dir_if_any(path.parent().unwrap_or(path))?;
    let name = path.file_name().unwrap_or(OsStr::new(""));
    parent.map_or(Ok(()), |dir| dir.remove(name))
}

/// File systems with Windows' rules refuse a name with any of these errors.
fn is_forbidden_name(error: &Error) -> bool {
    let refusals = [Errno::INVAL, Errno::ILSEQ, Errno::NOENT, Errno::NAMETOOLONG];
    matches!(error, Error::Io { cause, .. }
        if Errno::from_io_error(cause).is_some_and(|errno| refusals.contains(&errno)))
}
