//! Finds running JVMs, and loads the JVMTI agent into those whose memory cannot be read.
//!
//! HotSpot takes requests on a socket in its `/tmp`, which it opens when it gets SIGQUIT and finds
//! a trigger file. That signal ends most other programs, so it goes only to a JVM that Java's own
//! launcher started. The agent works while its [`Loader`] lives, and is idle afterwards.
//!
//! ```
//! use oprofile_jvm::JvmProcess;
//!
//! let this = host::Process::find(std::process::id()).unwrap();
//! assert!(JvmProcess::of(this).is_none());
//! ```

#![forbid(unsafe_code)]

mod agent;
mod attach;
mod counters;
mod error;
mod jvm;
mod launcher;
mod lease;
mod loader;
mod readable;
mod socket;
mod trigger;
mod user;

pub use agent::Agent;
pub use counters::Counters;
pub use error::Error;
pub use jvm::JvmProcess;
pub use launcher::is_launcher;
pub use loader::{Loader, Outcome};
pub use runtimes::hotspot::is_jvm_library;
