//! How to report on recorded data that a user has named in a way that does not read it.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path};

use sampledb::file::{self, Defect};
use sampledb::{PROFILE_FILE, SYSTEM_SESSION_DIR};

/// How to report on `path`, if it holds recorded data of any kind.
pub(super) fn for_path(path: &Path) -> Option<String> {
    let has_tree = ["{root}", "{kern}"]
        .iter()
        .any(|top| path.join(top).is_dir());
    let what = if is_profile_file(path) {
        "a profile file"
    } else if has_tree || is_profile_file(&path.join(PROFILE_FILE)) {
        "a session"
    } else {
        return unless_session(path);
    };
    Some(format!("It is {what}: use {}", session_word(path)))
}

/// How to report on `path`, if it is an archive, a session directory or a recording of perf.
pub(super) fn unless_session(path: &Path) -> Option<String> {
    const TAR_MAGIC_AT: usize = 257;
    let (shown, start) = (path.display(), first_bytes(path));
    // A compressed module can be an image.
    let is_packed = start.starts_with(b"\x1f\x8b") && !shown.to_string().ends_with(".ko.gz");
    let archived_samples = format!(".{SYSTEM_SESSION_DIR}samples");
    let current = path.join("samples/current");
    if is_packed || path.join(archived_samples).is_dir() {
        Some(format!("It is an archive: use archive:{shown}"))
    } else if start
        .get(TAR_MAGIC_AT..)
        .is_some_and(|rest| rest.starts_with(b"ustar"))
    {
        Some("It is a tar file: unpack it, and use archive:DIRECTORY".to_owned())
    } else if is_perf_data(path) || is_perf_data(&path.join("data")) {
        Some(format!(
            "It was recorded by perf: run opimport --session-dir=DIR {shown}, and then give \
             --session-dir=DIR here"
        ))
    } else if current.is_dir() {
        let word = session_word(&current);
        Some(format!(
            "It is a session directory: use --session-dir={shown} or {word}"
        ))
    } else {
        None
    }
}

/// A session's name is only taken for a path if it starts with a dot or a slash.
fn session_word(path: &Path) -> String {
    let is_relative = matches!(path.components().next(), Some(Component::Normal(_)));
    format!(
        "session:{}{}",
        if is_relative { "./" } else { "" },
        path.display()
    )
}

/// The start of the file at `path`. A FIFO or a device is not opened, since that might never end.
fn first_bytes(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(512).read_to_end(&mut bytes));
    }
    bytes
}

fn is_perf_data(path: &Path) -> bool {
    matches!(first_bytes(path).get(..8), Some(b"PERFILE2" | b"2ELIFREP"))
}

fn is_profile_file(path: &Path) -> bool {
    !matches!(file::read(&*first_bytes(path)), Err(Defect::NotAProfile))
}
