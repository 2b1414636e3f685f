//! OProfile's sample tree: one file for each application, image, event and task, with the
//! files `stats/` and `abi` that go with it.

pub mod abi;
mod anonymous;
mod layout;
pub mod name;
mod read;
pub mod sample_file;
pub(crate) mod stats;
mod write;

pub use anonymous::{AnonymousRegions, JitObjectFile};
pub use layout::Layout;
pub use read::TreeFile;
pub(crate) use read::read;
pub(crate) use write::derive;

/// The two directories that hold all sample files.
pub(crate) const TOPS: [&str; 2] = [name::KERN, name::ROOT];
