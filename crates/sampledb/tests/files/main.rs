//! Sessions as they are on disk, written and read through the crate's interface.

mod archives;
mod common;
mod hostile;
mod locks;
mod modes;
mod packed;
mod profile_file;
mod recording;
mod timeline;
mod tree;
