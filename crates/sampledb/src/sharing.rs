//! Who can read a session: its owner, the group of a shared directory, and sudo's caller.
//!
//! Under sudo a session's directory gets a default ACL, so the kernel passes the caller's right on
//! to each new file. `samples` gets none, or every later session would be open to that user too.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use guard::AccessError;
use profile::Notice;

use crate::dir::{Dir, MAX_DIRECTORY_DEPTH, SESSION_DIR};
use crate::{Result, SAMPLES};

/// Opens or makes `samples` in the session directory `top`. OProfile and earlier releases left it
/// open to all, so closing it also hides the sessions that they recorded.
pub(crate) fn make_samples(top: &Dir) -> Result<Dir> {
    let samples = top.make_dir(SAMPLES, SESSION_DIR)?;
    // Not every file system has modes.
    let _ = guard::close_to_strangers(&samples, top);
    Ok(samples)
}

/// Under sudo, lets the caller read the session `name`, if it exists. Returns why that failed.
pub fn share_with_sudo_caller(session_dir: &Path, name: &OsStr) -> Option<Notice> {
    if !guard::has_sudo_caller() {
        return None;
    }
    let samples = Dir::open_to_write(&session_dir.join(SAMPLES)).ok()?;
    let session = samples.dir(name).ok()?;
    let problem = share(&samples, &session).err()?;
    Some(warning(session.path(), &problem))
}

/// Makes `session` readable for those who may read a new one, and for no strangers. It fails if
/// sudo's caller cannot be let in.
pub(crate) fn share(samples: &Dir, session: &Dir) -> Result<(), AccessError> {
    let _ = guard::close_to_strangers(session, samples);
    if !guard::has_sudo_caller() {
        return Ok(());
    }
    guard::let_caller_read(samples)?;
    share_below(session, MAX_DIRECTORY_DEPTH)
}

pub(crate) fn warning(path: &Path, problem: &AccessError) -> Notice {
    Notice::warning(format!("{} {problem}", path.display()))
}

fn share_below(dir: &Dir, levels: usize) -> Result<(), AccessError> {
    guard::let_caller_read_new_files(dir)?;
    // Another user could have moved any file of root's here, or linked to one.
    if levels == 0 || !guard::is_roots_alone(dir) {
        return Ok(());
    }
    let Ok(dir) = dir.dir(".").map(Dir::confined) else {
        return Ok(());
    };
    // A running recorder may replace files meanwhile, and the new ones inherit the right.
    for name in dir.entries().unwrap_or_default() {
        if let Ok(below) = dir.dir(&name) {
            share_below(&below, levels - 1)?;
        } else if let Ok((file, _)) = dir.file(&name)
            && file.metadata().is_ok_and(|file| file.uid() == 0)
        {
            guard::let_caller_read(&file)?;
        }
    }
    Ok(())
}
