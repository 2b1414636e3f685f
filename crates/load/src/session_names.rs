//! The patterns in `session:` and `session-exclude:`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use analysis::{Pattern, Specification};
use sampledb::SessionStore;

use crate::{Result, no_match};

/// The sessions to read from each of `locations`.
pub(super) fn session_names(
    spec: &Specification,
    locations: &[SessionStore],
) -> Result<Vec<Vec<OsString>>> {
    // The stored names may be very many, and only patterns need them.
    let has_patterns = spec.sessions.iter().any(|item| has_wildcards(item));
    let list = |location: &SessionStore| match has_patterns {
        true => location.session_names(),
        false => Vec::new(),
    };
    let stored = Vec::from_iter(locations.iter().map(list));
    let mut names = vec![Vec::new(); locations.len()];
    for item in &spec.sessions {
        let found = Vec::from_iter(stored.iter().map(|all| sessions_for(spec, item, all)));
        if found.iter().all(Option::is_none) {
            let cause = format!("session:{} matches no session.", item.display());
            return Err(no_match::no_sessions(&cause, locations));
        }
        for (names, found) in names.iter_mut().zip(found) {
            names.extend(found.into_iter().flatten());
        }
    }
    if names.iter().all(Vec::is_empty) {
        let cause = "session-exclude: leaves no session.";
        return Err(no_match::no_sessions(cause, locations));
    }
    Ok(names)
}

/// What `item` of `session:` stands for, less the sessions that are excluded.
/// The result is `None` for a pattern that matches nothing.
///
/// A pattern matches the `stored` names of sessions or, in the last part of a path, the
/// entries of that directory.
fn sessions_for(spec: &Specification, item: &OsStr, stored: &[String]) -> Option<Vec<OsString>> {
    let path = Path::new(item);
    let last = path.file_name().unwrap_or_default();
    let is_literal = || stored.iter().any(|name| item == &**name) || path.exists();
    let mut found = vec![item.to_owned()];
    if has_wildcards(last) && !is_literal() {
        let directory = path.parent().unwrap_or(path);
        let mut names = Vec::from_iter(stored.iter().map(OsString::from));
        if !directory.as_os_str().is_empty() {
            let entries = directory.read_dir().into_iter().flatten().flatten();
            let entries = entries.map(|entry| entry.file_name());
            // As in the shell, a wildcard passes over hidden files.
            names = Vec::from_iter(entries.filter(|name| !name.as_bytes().starts_with(b".")));
            names.sort();
        }
        let pattern = Pattern::new(last);
        names.retain(|name| pattern.matches(name.as_ref()));
        if names.is_empty() {
            return None;
        }
        found = Vec::from_iter(names.iter().map(|name| directory.join(name).into()));
    }
    found.retain(|name| !spec.excludes_session(name));
    Some(found)
}

fn has_wildcards(name: &OsStr) -> bool {
    name.as_bytes().iter().any(|byte| b"*?[".contains(byte))
}
