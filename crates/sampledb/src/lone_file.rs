//! `session:` with the path of a profile file, which may have been copied out of its session.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use profile::{ImageKind, Notice, Whereabouts};

use crate::file::{self, Defect, MAX_FILE_SIZE};
use crate::session::is_path;
use crate::{CURRENT, Error, PREVIOUS, PROFILE_FILE, Result, SAMPLES, Session, SessionStore};

impl SessionStore {
    /// Reads the session `name`, or the profile file at that path. A session of this store wins over a
    /// file of the same name. Returns the session with the name that an archive should give it.
    pub fn open_session_or_file(&self, name: &OsStr) -> Result<(OsString, Session)> {
        Ok(match self.meaning_of(name)? {
            Meaning::Session(name) => (name.clone(), self.open(&name)?),
            Meaning::File(path) => (name.to_owned(), read(path, self)?),
        })
    }

    /// The [`path`](Session::path) that `name` would have when read.
    pub fn path_of(&self, name: &OsStr) -> Result<PathBuf> {
        match self.meaning_of(name)? {
            Meaning::Session(name) if is_path(&name) => absolute(name.as_ref()),
            Meaning::Session(name) => absolute(&self.session_dir().join(SAMPLES).join(name)),
            Meaning::File(path) => absolute(path),
        }
    }

    fn meaning_of<'a>(&self, name: &'a OsStr) -> Result<Meaning<'a>> {
        let path = Path::new(name);
        let is_plain_name = !name.as_bytes().contains(&b'/');
        // These two mean a session even where there is none yet.
        let is_session = || {
            name == CURRENT || name == PREVIOUS || self.session_names().iter().any(|n| name == &**n)
        };
        Ok(if !path.is_file() || is_plain_name && is_session() {
            Meaning::Session(name.to_owned())
        } else if path.ends_with(PROFILE_FILE) && !path.is_symlink() {
            // Its directory also holds the session's JIT code, and tells whether it is still recorded.
            Meaning::Session(absolute(path)?.with_file_name("").into())
        } else {
            Meaning::File(path)
        })
    }
}

/// What an item of `session:` stands for.
enum Meaning<'a> {
    Session(OsString),
    File(&'a Path),
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| Error::io("find", path, error))
}

fn read(path: &Path, store: &SessionStore) -> Result<Session> {
    let unreadable = |error| Error::io("read", path, error);
    let opened = File::open(path).map_err(|error| unreadable(error).explain_refusal(path))?;
    let mut session = Session {
        sections: store.sections,
        ..Session::default()
    };
    let stored = if opened.metadata().map_err(unreadable)?.len() > MAX_FILE_SIZE {
        let (what, limit) = ("bytes", MAX_FILE_SIZE);
        Err(Defect::Limit { what, limit })
    } else {
        file::read_sections(BufReader::new(opened), &mut session.sections)
    };
    let stored = stored.map_err(|defect| unreadable(std::io::Error::other(defect.to_string())))?;

    (session.path, session.profile) = (absolute(path)?, stored.profile);
    let shown = path.display();
    let is_cut_short = session.profile.runs.iter().any(|run| !run.finished);
    if is_cut_short {
        session.warnings.push(Notice::warning(format!(
            "the profile in {shown} was cut short: it ends before its recording did"
        )));
    }
    session.warnings.extend(stored.defect.map(|defect| {
        Notice::warning(format!(
            "{shown}: {defect}; only the samples before that place are used"
        ))
    }));
    // JIT code stayed behind in the session. Nothing can be opened below a plain file.
    let nowhere = session.path.join("jit");
    session
        .profile
        .set_whereabouts(|image| match (&image.kind, store.archive_root()) {
            (ImageKind::Jit { .. }, _) => Whereabouts::InSession(nowhere.clone()),
            (_, Some(root)) => Whereabouts::Archive(root.to_owned()),
            (_, None) => Whereabouts::Host,
        });
    Ok(session)
}
