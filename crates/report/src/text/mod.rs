//! OProfile's text reports. Scripts parse them, so every space counts.

mod annotation;
mod header;
mod number;
mod summary;
mod table;

use std::borrow::Cow;
use std::path::Path;

pub use annotation::Annotator;
pub use header::{comparison_lines, header_lines};
pub use number::significant;
pub(crate) use number::{address, has_wide_addresses};
pub use summary::summary;
pub use table::{call_graph, symbols};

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
}

impl Style {
    fn file_name<'a>(&self, path: &'a Path) -> Cow<'a, str> {
        let name = crate::names::shown(path, self.long_names);
        name.to_str()
            .map_or_else(|| printable(name).into(), profile::printable)
    }
}

fn printable(text: impl AsRef<std::ffi::OsStr>) -> String {
    Cow::into_owned(profile::printable(&text.as_ref().to_string_lossy()))
}
