//! `session:` with the path of a profile file, which may have been copied out of its session.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use profile::{ImageKind, Notice, Whereabouts};

use crate::file::{self, Defect, MAX_FILE_SIZE};
use crate::{CURRENT, Error, PREVIOUS, PROFILE_FILE, Result, Session, SessionStore};

impl SessionStore {
    /// Reads the session `name`, or the profile file at that path. A session of this store wins over a
    /// file of the same name. Returns the session with the name that an archive should give it.
    pub fn open_session_or_file(&self, name: &OsStr) -> Result<(OsString, Session)> {
        let path = Path::new(name);
        let is_plain_name = !name.as_bytes().contains(&b'/');
        // These two mean a session even where there is none yet.
        let is_session = || {
            name == CURRENT || name == PREVIOUS || self.session_names().iter().any(|n| name == &**n)
        };
        if !path.is_file() || is_plain_name && is_session() {
            return Ok((name.to_owned(), self.open(name)?));
        }
        if path.ends_with(PROFILE_FILE) && !path.is_symlink() {
            // Its directory also holds the session's JIT code, and tells whether it is still recorded.
            let directory = absolute(path)?.with_file_name("");
            let session = self.open(directory.as_os_str())?;
            return Ok((directory.into(), session));
        }
        Ok((name.to_owned(), read(path, self)?))
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| Error::io("find", path, error))
}

fn read(path: &Path, store: &SessionStore) -> Result<Session> {
    let unreadable = |error| Error::io("read", path, error);
    let opened = File::open(path).map_err(|error| unreadable(error).explain_refusal(path))?;
    let stored = if opened.metadata().map_err(unreadable)?.len() > MAX_FILE_SIZE {
        let (what, limit) = ("bytes", MAX_FILE_SIZE);
        Err(Defect::Limit { what, limit })
    } else {
        file::read_sections(BufReader::new(opened), &mut { store.sections })
    };
    let stored = stored.map_err(|defect| unreadable(std::io::Error::other(defect.to_string())))?;

    let mut session = Session::default();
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
