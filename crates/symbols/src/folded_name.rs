//! The one name of several folded functions, such as `audit | sum_rows [identical code]`.

use std::borrow::Cow;

pub(crate) const SEPARATOR: &str = " | ";
pub(crate) const MARK: &str = " [identical code]";
/// A linker can fold thousands of small functions. A report shows this many of their names.
const MOST_SHOWN: usize = 8;

/// Whether `name` stands for several functions that share their code.
pub fn is_folded(name: &str) -> bool {
    name.ends_with(MARK)
}

/// The symbols that `name` stands for: each of the functions that were folded, or else `name`.
/// The first is the one that OProfile's rules choose.
pub fn true_names(name: &str) -> impl Iterator<Item = &str> {
    let list = name.strip_suffix(MARK);
    let most = if list.is_some() { usize::MAX } else { 1 };
    list.unwrap_or(name).splitn(most, SEPARATOR)
}

/// The name for the code of the functions `first` and `others`, of which `others` may be several.
pub(crate) fn joined(first: &str, others: &str) -> String {
    let others = others.strip_suffix(MARK).unwrap_or(others);
    [first, SEPARATOR, others, MARK].concat()
}

/// `name` as a report shows it, if it names folded functions.
pub(crate) fn shown(name: &str, demangle: impl Fn(&str) -> Cow<'_, str>) -> Option<String> {
    let list = name.strip_suffix(MARK)?;
    let mut names = list.split(SEPARATOR);
    // A mark inside a name is dropped, so that no name makes this function recurse.
    let first = names.by_ref().take(MOST_SHOWN);
    let mut parts: Vec<_> = first
        .map(|name| demangle(name.trim_end_matches(MARK)))
        .collect();
    let rest = names.count();
    parts.extend((rest > 0).then(|| format!("{rest} more").into()));
    Some(parts.join(SEPARATOR) + MARK)
}
