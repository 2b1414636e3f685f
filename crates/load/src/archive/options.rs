//! What the user chooses about an archive.

use std::path::Path;

use symbols::Rules;

/// What goes into an archive besides the selected samples and their binaries.
pub struct ArchiveOptions<'a> {
    /// Whether to leave out each application's libraries and kernel time.
    pub exclude_dependent: bool,
    /// Whether to add the source files of the sampled code.
    pub sources: bool,
    /// A directory below which sources are also looked for.
    pub root: Option<&'a Path>,
    pub rules: Rules,
}
