//! Which fields a text report has, and how it prints names.

use std::borrow::Cow;
use std::path::Path;

/// The flags that choose a text report's fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub titles: bool,
    pub long_names: bool,
    pub address: bool,
    pub accumulated: bool,
    pub debug_info: bool,
    /// Makes nested lines relative to the total instead of their parent.
    pub global_percent: bool,
    /// Shows intervals by this clock, and not in seconds since the start.
    pub clock: Option<analysis::Clock>,
}

impl Style {
    pub(super) fn file_name<'a>(&self, path: &'a Path) -> Cow<'a, str> {
        let name = analysis::shown(path, self.long_names);
        name.to_str()
            .map_or_else(|| printable(name).into(), profile::printable)
    }
}

/// `text` as UTF-8, with its control characters spelled out.
pub(super) fn printable(text: impl AsRef<std::ffi::OsStr>) -> String {
    Cow::into_owned(profile::printable(&text.as_ref().to_string_lossy()))
}
