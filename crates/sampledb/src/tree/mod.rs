//! OProfile's sample tree: one file for each application, image, event and task, with the
//! files `stats/` and `abi` that go with it.

use profile::Notice;

pub mod abi;
mod anonymous;
mod layout;
pub mod name;
mod read;
pub mod sample_file;
pub(crate) mod stats;
mod write;

pub use anonymous::{AnonymousRegions, JitObjectFile};
pub use layout::SampleFileLayout;
pub(crate) use name::TOPS;
pub use read::TreeFile;
pub(crate) use read::read;
pub(crate) use write::derive;

/// The directories of a session that are derived from its profile file.
pub(crate) const DERIVED: [&str; 3] = [TOPS[1], TOPS[0], stats::STATS];

/// What the user is told when a session's tree had to be left out because of `error`.
pub(crate) fn warning_of_no_tree(error: &crate::Error) -> Notice {
    Notice::warning(format!(
        "{error}; the sample tree is left out. The profile file is whole, and only \
         OProfile's own tools need the tree"
    ))
}
