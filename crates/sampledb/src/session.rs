//! Reading one session: from its profile file, or else from its tree.

use std::ffi::OsStr;
use std::io::{BufReader, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use profile::{Notice, Profile, Whereabouts};

use crate::dir::Dir;
use crate::error::IfPresent;
use crate::file::{self, Defect, MAX_FILE_SIZE, ProfileFile, Sections};
use crate::jit::jit_object;
use crate::tree::stats::{self, STATS};
use crate::tree::{self, TOPS, TreeFile};
use crate::{Error, PROFILE_FILE, Result, fold, log};

/// A session that has been read: the profile of one or more runs, and where it came from.
#[derive(Debug, Default)]
pub struct Session {
    /// The absolute path of the session's directory.
    pub path: PathBuf,
    pub profile: Profile,
    /// Tell of damaged or stray files, and of a recording that was cut short or has stalled.
    pub warnings: Vec<Notice>,
    /// The sample files that `profile` was read from; empty if it came from the profile file.
    pub tree_files: Vec<TreeFile>,
    /// `path`, less the root of the archive that the session is in.
    pub(crate) recorded_path: PathBuf,
    /// Whether a file that could not be read may hold more samples.
    pub(crate) is_damaged: bool,
    pub(crate) sections: Sections,
}

/// Whether a recorder is still adding to a session. If none is, an unfinished run was cut short.
#[derive(Clone, Copy)]
pub(crate) enum LastRun {
    GoesOn,
    IsOver,
}

/// Whether a session is given by its path, and not by its name in `samples`.
pub(crate) fn is_path(name: &OsStr) -> bool {
    matches!(name.as_bytes().first(), Some(b'.' | b'/'))
}

impl Session {
    pub(crate) fn empty(path: &Path) -> Self {
        Self {
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            ..Self::default()
        }
    }

    pub fn has_samples(&self) -> bool {
        self.sections.has_skipped_counts
            || self.profile.samples().any(|sample| sample.count > 0)
            || self.profile.loose_arcs().len() > 0
    }

    pub(crate) fn read(
        dir: &Dir,
        last_run: LastRun,
        archive_root: Option<&Path>,
        sections: Sections,
    ) -> Result<Self> {
        let mut session = Self::empty(dir.path());
        session.sections = sections;
        let inside = archive_root.and_then(|root| dir.path().strip_prefix(root).ok());
        session.recorded_path =
            inside.map_or(session.path.clone(), |path| Path::new("/").join(path));
        let path = dir.path().join(PROFILE_FILE);
        let has_tree = || TOPS.iter().any(|top| dir.has(top));
        match read_profile_file(dir, &mut session.sections).if_present() {
            Ok(None) => session.read_tree(dir)?,
            Ok(Some(Ok(stored))) => session.take(stored, dir, last_run),
            Ok(Some(Err(
                refusal
                @ (Defect::NewerVersion(_) | Defect::NewerSection(_) | Defect::Limit { .. }),
            ))) => return Err(Error::invalid(&path, refusal)),
            Ok(Some(Err(defect))) if !has_tree() => return Err(Error::invalid(&path, defect)),
            Err(error) if !has_tree() || error.is(ErrorKind::PermissionDenied) => {
                return Err(error);
            }
            Ok(Some(Err(defect))) => session.fall_back(Error::invalid(&path, defect), dir)?,
            Err(error) => session.fall_back(error, dir)?,
        }
        Ok(session)
    }

    fn take(&mut self, stored: ProfileFile, dir: &Dir, last_run: LastRun) {
        self.profile = stored.profile;
        let runs = &self.profile.runs;
        // A recorder that is killed, or still writing, leaves half a block behind.
        let is_open = runs.last().is_some_and(|run| !run.finished);
        if let Some(defect) = stored.defect
            && !(is_open && matches!(defect, Defect::Truncated))
        {
            self.is_damaged = true;
            self.warnings.push(Notice::warning(format!(
                "{}: {defect}; only the samples before that place are used",
                self.path.join(PROFILE_FILE).display()
            )));
        }
        let over = match (last_run, &runs[..]) {
            (LastRun::GoesOn, [earlier @ .., _]) => earlier,
            (_, all) => all,
        };
        for run in over.iter().filter(|run| !run.finished) {
            self.warnings.push(Notice::warning(format!(
                "the profile in {} was cut short: the recording has no samples after {}",
                self.path.display(),
                log::local_time(run.ended)
            )));
        }
        self.warnings
            .extend(fold::notice(&self.profile).map(|notice| {
                Notice::warning(format!("the profile in {} {notice}", self.path.display()))
            }));
        self.profile
            .set_whereabouts(|image| match jit_object(image) {
                Some(object) if !has_link(dir, &object) => {
                    Whereabouts::InSession(self.path.join(object))
                }
                // Nothing can be opened below a plain file.
                Some(object) => Whereabouts::InSession(self.path.join(PROFILE_FILE).join(object)),
                None => Whereabouts::Host,
            });
    }

    fn fall_back(&mut self, error: Error, dir: &Dir) -> Result<()> {
        self.is_damaged = true;
        self.warnings.push(Notice::warning(format!(
            "{error}; using the session's sample files, which hold no names and no stacks"
        )));
        self.read_tree(dir)
    }

    fn read_tree(&mut self, dir: &Dir) -> Result<()> {
        let tree = tree::read(dir, &self.path, &self.recorded_path)?;
        (self.profile, self.tree_files) = (tree.profile, tree.files);
        self.warnings.extend(tree.warnings);
        self.is_damaged |= !self.warnings.is_empty();
        let attributed = self.profile.total();
        self.profile.books.received = attributed;
        let books = dir
            .dir(STATS)
            .and_then(|stats| stats::read(&stats, attributed, &mut self.warnings));
        match books.if_present() {
            Ok(Some(books)) => self.profile.books = books,
            Ok(None) => {}
            Err(error) => self
                .warnings
                .push(Notice::warning(format!("{error}; ignored"))),
        }
        Ok(())
    }
}

/// Whether the way to a file leads through a link, or to no plain file.
fn has_link(dir: &Dir, file: &Path) -> bool {
    let opened = dir.dir(".").and_then(|dir| dir.confined().file_below(file));
    matches!(opened, Err(Error::Invalid { .. }))
}

fn read_profile_file(dir: &Dir, sections: &mut Sections) -> Result<Result<ProfileFile, Defect>> {
    let (file, size) = dir.file(PROFILE_FILE)?;
    if size > MAX_FILE_SIZE {
        let (what, limit) = ("bytes", MAX_FILE_SIZE);
        return Ok(Err(Defect::Limit { what, limit }));
    }
    Ok(file::read_sections(BufReader::new(file), sections))
}
