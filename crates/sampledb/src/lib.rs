//! Profiles on disk: the profile file, OProfile's sample tree, sessions and archives.
//!
//! Everything that is read here may have been written by anyone, and everything that is written
//! may be interrupted at any moment. docs/formats.md describes the files.
//!
//! ```
//! use oprofile_sampledb::{Claim, SessionOptions, SessionStore};
//! use profile::*;
//!
//! let mut profile = Profile::default();
//! let event = profile.add_event(Event::default());
//! let image = profile.add_image(Image::new("/bin/app", ImageKind::File, Identity::Unrecorded));
//! let stack = profile.stacks.push(StackId::ROOT, Frame { image, offset: Offset(0x10) });
//! profile.add_samples(Context::new(event, image), stack, 3);
//!
//! // Lock a session directory, start a session, and add a checkpoint.
//! let directory = tempfile::tempdir()?;
//! let claim = Claim::new(Some(directory.path()))?;
//! let mut writer = claim.begin(SessionOptions::default(), &profile)?;
//! writer.checkpoint(&profile)?;
//! assert!(writer.complete("operf.log")?.is_empty());
//!
//! let session = SessionStore::directory(directory.path()).open("current".as_ref())?;
//! assert_eq!(session.profile.total(), 6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

pub mod archive;
mod claim;
mod dir;
mod during;
mod error;
pub mod file;
mod fold;
mod jit;
mod journal;
mod lock;
mod lock_file;
mod log;
mod lone_file;
mod modes;
mod publish;
mod recorded_modes;
mod retention;
mod rotated;
mod rotation;
mod sampled_modes;
mod saving;
mod session;
mod sharing;
mod store;
mod trash;
pub mod tree;
mod writer;

pub use claim::Claim;
pub use dir::find_session_dir;
pub use during::SessionsDuring;
pub use error::{Error, Result};
pub use recorded_modes::{ModesDiffer, RecordedModes};
pub use retention::Retention;
pub use session::Session;
pub use sharing::share_with_sudo_caller;
pub use store::{SYSTEM_SESSION_DIR, SessionStore};
pub use writer::{SessionOptions, SessionWriter};

/// The session directory below the working directory, where none is named.
const LOCAL_SESSION_DIR: &str = "oprofile_data";
const SAMPLES: &str = "samples";
const CURRENT: &str = "current";
const PREVIOUS: &str = "previous";
/// The name of the profile file in a session.
pub const PROFILE_FILE: &str = "profile";
