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
pub use layout::SampleFileLayout;
pub(crate) use name::TOPS;
pub use read::TreeFile;
pub(crate) use read::read;
pub(crate) use write::derive;

// Programs that were written against earlier releases use this name.
#[doc(hidden)]
pub use SampleFileLayout as Layout;
