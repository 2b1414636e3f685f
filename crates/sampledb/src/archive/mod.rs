//! Archives: a session directory and the files that its profiles name, below one root.

mod builder;
mod directory;
mod images;
mod limits;
mod member;
mod paths;
mod tar_gz;
mod unpack;

pub use builder::ArchiveBuilder;
pub use images::{NeededImage, needed_images};
pub(crate) use paths::{ARCHIVED_SESSION_DIR, SOURCES_MARKER, root_in, session_dir_in};
pub(crate) use unpack::unpack;
