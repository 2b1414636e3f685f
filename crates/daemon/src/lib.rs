//! What opcontrol and its daemon share: the saved [`Settings`], and the [`Channel`] between them.
//!
//! ```
//! use oprofile_daemon::{Channel, DaemonRequest, Settings};
//!
//! let directory = tempfile::tempdir()?;
//! let daemonrc = directory.path().join("daemonrc");
//! std::fs::write(&daemonrc, "CALLGRAPH='8' # frames\n")?;
//! assert_eq!(Settings::read(&daemonrc, drop)?.unwrap().callgraph, 8);
//!
//! // No daemon listens in this session directory.
//! let channel = Channel::open(directory.path())?.unwrap();
//! assert!(channel.ask(&DaemonRequest::Status, drop)?.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod channel;
mod daemonrc;
mod error;
mod state;

pub use channel::{Channel, Client, DaemonRequest, Listener, Status};
pub use daemonrc::{Buffers, Kernel, Separate, Settings, split_list};
pub use error::{Error, Result};
pub use state::{LockedState, chosen_state_directory, saved_settings};
