//! The patterns in `session:` and `session-exclude:`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{Pattern, Specification};

impl Specification {
    /// What `item` of [`sessions`](Self::sessions) stands for, less the sessions that are excluded.
    /// It is `None` for a pattern that matches nothing.
    ///
    /// A pattern matches the `stored` names of sessions or, in the last part of a path, the
    /// entries of that directory.
    pub fn sessions_for(&self, item: &OsStr, stored: &[String]) -> Option<Vec<OsString>> {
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
            let pattern = Pattern::of_name(&last.to_string_lossy());
            names.retain(|name| pattern.matches(name.as_ref()));
            if names.is_empty() {
                return None;
            }
            found = Vec::from_iter(names.iter().map(|name| directory.join(name).into()));
        }
        found.retain(|name| !self.excludes_session(name));
        Some(found)
    }

    pub fn excludes_session(&self, name: &OsStr) -> bool {
        (self.excluded_sessions.iter()).any(|pattern| pattern.matches(name.as_ref()))
    }

    /// Whether [`sessions_for`](Self::sessions_for) needs the stored names, which may be very many.
    pub fn has_session_patterns(&self) -> bool {
        self.sessions.iter().any(|item| has_wildcards(item))
    }
}

fn has_wildcards(name: &OsStr) -> bool {
    name.as_bytes().iter().any(|byte| b"*?[".contains(byte))
}
