//! One line of kallsyms, and which of several names for an address is the best.

use profile::without_dot;

use crate::folded_name;

/// The names of folded functions are joined up to about this length.
const MAX_FOLDED_NAME: usize = 4096;

/// One line, as in `ffffffffc0a01000 t xfs_iget\t[xfs]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KallsymsLine<'a> {
    pub address: u64,
    pub kind: u8,
    pub name: &'a [u8],
    pub module: Option<&'a [u8]>,
}

impl<'a> KallsymsLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (address, rest) = leading_hex(line)?;
        let [b' ', kind, b' ', rest @ ..] = rest.trim_ascii_end() else {
            return None;
        };
        let (name, rest) = rest.split_at(memchr::memchr2(b'\t', b' ', rest).unwrap_or(rest.len()));
        let module = rest.trim_ascii_start().strip_prefix(b"[");
        Some(Self {
            address,
            kind: *kind,
            name,
            module: module.and_then(|module| module.strip_suffix(b"]")),
        })
    }

    pub(super) fn is_code(&self) -> bool {
        matches!(self.kind, b't' | b'T' | b'w' | b'W')
    }
}

/// The number that `text` starts with, and the rest.
fn leading_hex(text: &[u8]) -> Option<(u64, &[u8])> {
    // A table, because a branch on digit or letter is mispredicted several times a line.
    const VALUES: [u8; 256] = {
        let (mut values, mut byte) = ([u8::MAX; 256], 0);
        while byte < 128 {
            if let Some(value) = (byte as char).to_digit(16) {
                values[byte as usize] = value as u8;
            }
            byte += 1_u8;
        }
        values
    };
    let values = text.iter().take(16).map(|&byte| VALUES[usize::from(byte)]);
    let (number, digits) = values
        .take_while(|&value| value != u8::MAX)
        .fold((0, 0), |(number, digits), value| {
            (number << 4 | u64::from(value), digits + 1)
        });
    (digits > 0).then(|| (number, &text[digits..]))
}

/// The name for code that has both names, if gcc has folded two functions there. gcc folds only
/// static functions. The kernel's own aliases are marks, begin with an underscore, or add a suffix.
pub(super) fn folded_name(name: &[u8], other: &[u8]) -> Option<String> {
    let is_plain = |name| {
        let rank = rank(name);
        !rank.is_mark && rank.leading_underscores == 0
    };
    let (name, other) = (str::from_utf8(name).ok()?, str::from_utf8(other).ok()?);
    let is_namesake =
        |known: &str| without_dot(known).split('.').next() == without_dot(name).split('.').next();
    let is_folded = is_plain(name.as_bytes())
        && is_plain(other.as_bytes())
        && (1..MAX_FOLDED_NAME).contains(&other.len())
        && !folded_name::true_names(other).any(is_namesake);
    is_folded.then(|| folded_name::joined(name, other))
}

/// How fit a name is among the aliases of a function. The lowest is best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    is_mark: bool,
    leading_underscores: usize,
}

/// Orders the aliases of a function, best first. The linker's marks of a region's edge and the
/// names that every module's entry points have come last. Fewer leading underscores are better.
pub(super) fn rank(name: &[u8]) -> Rank {
    const MARKS: [&str; 7] = [
        "_text",
        "_stext",
        "_text_start",
        "_text_end",
        "_text_begin",
        "init_module",
        "cleanup_module",
    ];
    let name = name.strip_prefix(b".").unwrap_or(name);
    Rank {
        is_mark: MARKS.iter().any(|mark| name.ends_with(mark.as_bytes())),
        leading_underscores: name.iter().take_while(|&&byte| byte == b'_').count(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dot_of_ppc64_changes_no_choice() {
        assert!(rank(b".sys_read") < rank(b".__se_sys_read"));
        assert_eq!(folded_name(b".one.localalias", b".one"), None);
        let both = folded_name(b".two", b".one");
        assert_eq!(both.unwrap(), ".two | .one [identical code]");
    }
}
