//! Shell patterns on paths, in which `*` also crosses `/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use yash_fnmatch::ast::Ast;
use yash_fnmatch::{Config, PatternChar};

#[derive(Clone, Debug)]
pub struct Pattern {
    /// Matched as it stands, so that `[vdso]` and paths with odd bytes need no quoting.
    typed: PathBuf,
    /// The file that the pattern names, if it does.
    canonical: Option<PathBuf>,
    /// `None` if the pattern is invalid, as with an unknown class or a falling range.
    wildcards: Option<Regex>,
}

impl Pattern {
    pub fn new(typed: impl AsRef<OsStr>) -> Self {
        let typed = typed.as_ref();
        Self {
            typed: typed.into(),
            canonical: None,
            wildcards: compile(&typed.to_string_lossy()),
        }
    }

    /// Makes the pattern also match `canonical`, the path of the file that it names.
    pub fn or_file(self, canonical: Option<PathBuf>) -> Self {
        Self { canonical, ..self }
    }

    pub fn typed(&self) -> &Path {
        &self.typed
    }

    pub fn names_a_file(&self) -> bool {
        self.canonical.is_some()
    }

    pub fn matches(&self, path: &Path) -> bool {
        let fits = |regex: &Regex| regex.is_match(&path.to_string_lossy());
        path == self.typed
            || self.canonical.as_deref() == Some(path)
            || self.wildcards.as_ref().is_some_and(fits)
    }
}

/// Stands for a `-` that makes no range, since yash-fnmatch makes one even of an escaped `-`. No
/// argument and no path can hold this character.
const PLAIN_DASH: char = '\0';

/// yash-fnmatch's own matcher would link the large `regex` crate into every report tool.
fn compile(pattern: &str) -> Option<Regex> {
    let mut config = Config::default();
    (config.anchor_begin, config.anchor_end) = (true, true);
    let regex = Ast::new(unescaped(pattern)).to_regex(&config).ok()?;
    Regex::new(&format!("(?s){}", regex.replace(PLAIN_DASH, r"\-"))).ok()
}

/// The characters of `pattern`, each marked with whether it can have a special meaning.
fn unescaped(pattern: &str) -> Vec<PatternChar> {
    use PatternChar::{Literal, Normal};
    let (mut chars, mut marked) = (pattern.chars(), Vec::new());
    while let Some(char) = chars.next() {
        marked.push(match char {
            '\\' => match chars.next().unwrap_or('\\') {
                '-' => Literal(PLAIN_DASH),
                escaped => Literal(escaped),
            },
            // A class cannot start a range.
            '-' if marked.ends_with(&[Normal(':'), Normal(']')]) => Literal(PLAIN_DASH),
            // There are no collating symbols, `[.a.]`, and no equivalence classes, `[=a=]`.
            '.' | '=' => Literal(char),
            _ => Normal(char),
        });
    }
    marked
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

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
            (r"*\**", "/a*b", true),
            ("*/[", "/bin/[", true),
            ("*/lib[[:alpha:]].so.[[:digit:]]", "/lib/libc.so.6", true),
            ("*.[![:digit:]x]", "libc.so.6", false),
            ("*.[![:digit:]x]", "libc.a", true),
            ("[[:nope:]]", "n", false),
            ("[]a-c-]", "]", true),
            ("[]a-c-]", "b", true),
            ("[]a-c-]", "-", true),
            (r"[a\-c]", "b", false),
            (r"[a\]]", "]", true),
            ("[a[^&&~~]", "^", true),
            ("libstdc++.*", "libstdc++.so", true),
            ("a.c*", "abc", false),
            ("a?b", "a\nb", true),
            ("[[:digit:]-z]", "-", true),
            ("[[:digit:]-z]", "a", false),
            ("[[.a.]]", "a]", true),
            ("*[z-a]", "a", false),
            ("*[a-", "x[a-", true),
            ("*[]", "x[]", true),
            ("*[!]", "x[!]", true),
            (r"*[a\]", "x[a]", true),
            (r"*\", r"a\", true),
            (r"*\-*", "a-b", true),
            ("/?", "/é", true),
            ("[vdso]", "[vdso]", true),
            ("/opt/{dep}/[", "/opt/{dep}/[", true),
        ] {
            let matches = Pattern::new(pattern).matches(path.as_ref());
            assert_eq!(matches, expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn a_byte_that_is_not_utf8_is_one_character() {
        let path = Path::new(OsStr::from_bytes(b"/caf\xe9/app"));
        let matches = |pattern: &[u8]| Pattern::new(OsStr::from_bytes(pattern)).matches(path);
        assert!(matches(b"/caf?/app") && matches(b"*\xe9/*") && matches(b"/caf[!e]/*"));
        assert!(!matches(b"/caf??/app") && !matches(b"/cafe/*"));
    }
}
