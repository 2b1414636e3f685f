//! Shell patterns on paths, in which `*` also crosses `/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// Matched as it stands, so that `[vdso]` and paths with odd bytes need no quoting.
    typed: PathBuf,
    /// The file that the pattern names, if it does.
    canonical: Option<PathBuf>,
    glob: Option<glob::Pattern>,
}

impl Pattern {
    pub fn new(typed: &OsStr) -> Self {
        Self {
            typed: typed.into(),
            canonical: std::fs::canonicalize(typed).ok(),
            glob: glob::Pattern::new(&in_glob_dialect(&typed.to_string_lossy())).ok(),
        }
    }

    pub fn names_a_file(&self) -> bool {
        self.canonical.is_some()
    }

    pub fn matches(&self, path: &Path) -> bool {
        let globbed = |glob: &glob::Pattern| glob.matches(&path.to_string_lossy());
        path == self.typed
            || self.canonical.as_deref() == Some(path)
            || self.glob.as_ref().is_some_and(globbed)
    }
}

/// `fnmatch` has backslash escapes and `[^...]`, and gives `**` no meaning of its own.
fn in_glob_dialect(pattern: &str) -> String {
    let mut translated = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => translated += &glob::Pattern::escape(&chars.next().unwrap_or(c).to_string()),
            '^' if translated.ends_with('[') => translated.push('!'),
            '*' if translated.ends_with('*') => {}
            _ => translated.push(c),
        }
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_fnmatch_does() {
        for (pattern, path, expected) in [
            ("*/ls", "/usr/bin/ls", true),
            ("**ls", "/usr/bin/ls", true),
            ("ls", "/bin/ls", false),
            ("/bin/l?", "/bin/ls", true),
            ("/bin/[^k]s", "/bin/ls", true),
            ("/bin/[!l]s", "/bin/ls", false),
            (r"/bin/\*", "/bin/ls", false),
            (r"*/\[", "/bin/[", true),
            ("[vdso]", "[vdso]", true),
            ("/opt/{dep}/[", "/opt/{dep}/[", true),
        ] {
            let matches = Pattern::new(pattern.as_ref()).matches(path.as_ref());
            assert_eq!(matches, expected, "{pattern} on {path}");
        }
    }
}
