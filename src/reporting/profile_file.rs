//! `session:` with the path of a profile file, which may have been copied out of its session.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use profile::{ImageKind, Whereabouts};
use sampledb::file::{self, Defect, MAX_FILE_SIZE};
use sampledb::{PROFILE_FILE, Session, SessionStore};

use super::hints;

/// Reads the session `name`, or the profile file at that path. A session of `store` wins over a
/// file of the same name. Returns the session with the name that an archive should give it.
pub(super) fn open(store: &SessionStore, name: &OsStr) -> Result<(OsString, Session)> {
    let path = Path::new(name);
    let is_plain_name = !name.as_bytes().contains(&b'/');
    // These two mean a session even where there is none yet.
    let is_session = || {
        name == "current"
            || name == "previous"
            || store.session_names().iter().any(|n| name == &**n)
    };
    if !path.is_file() || is_plain_name && is_session() {
        return Ok((name.to_owned(), store.open(name)?));
    }
    if path.ends_with(PROFILE_FILE) && !path.is_symlink() {
        // Its directory also holds the session's JIT code, and tells whether it is still recorded.
        let directory = std::path::absolute(path)?.with_file_name("");
        let session = store.open(directory.as_os_str())?;
        return Ok((directory.into(), session));
    }
    let session = read(path, store).with_context(|| format!("cannot read {}", path.display()))?;
    Ok((name.to_owned(), session))
}

fn read(path: &Path, store: &SessionStore) -> Result<Session> {
    let opened = File::open(path)?;
    if opened.metadata()?.len() > MAX_FILE_SIZE {
        let (what, limit) = ("bytes", MAX_FILE_SIZE);
        bail!(Defect::Limit { what, limit });
    }
    let stored =
        file::read(BufReader::new(opened)).map_err(|defect| match hints::unless_session(path) {
            Some(hint) => anyhow!("{defect}. {hint}"),
            None => anyhow!("{defect}"),
        })?;

    let mut session = Session::default();
    (session.path, session.profile) = (std::path::absolute(path)?, stored.profile);
    let shown = path.display();
    let is_cut_short = session.profile.runs.iter().any(|run| !run.finished);
    if is_cut_short {
        session.warnings.push(format!(
            "warning: the profile in {shown} was cut short: it ends before its recording did"
        ));
    }
    session.warnings.extend(stored.defect.map(|defect| {
        format!("warning: {shown}: {defect}; only the samples before that place are used")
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
