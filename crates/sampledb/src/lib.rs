//! Profiles on disk: the profile file, OProfile's sample tree, sessions and archives.
//!
//! Everything that is read here may have been written by anyone, and everything that is written
//! may be interrupted at any moment. docs/formats.md describes the files.

#![forbid(unsafe_code)]

pub mod archive;
mod claim;
mod dir;
mod error;
pub mod file;
mod key;
mod location;
mod lock;
mod log;
mod modes;
mod publish;
mod rotation;
mod session;
pub mod tree;
mod writer;

pub use claim::Claim;
pub use dir::find_session_dir;
pub use error::{Error, Result};
pub use location::{Location, SYSTEM_SESSION_DIR};
pub use session::Session;
pub use writer::SessionWriter;

/// The session directory below the working directory, where none is named.
const LOCAL_SESSION_DIR: &str = "oprofile_data";
const SAMPLES: &str = "samples";
const CURRENT: &str = "current";
const PREVIOUS: &str = "previous";
/// The name of the profile file in a session.
pub const PROFILE_FILE: &str = "profile";
