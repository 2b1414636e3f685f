//! Reading the sessions that a profile specification names, for a report or an archive.
//!
//! This is where `sampledb` meets `report`, which knows no files. [`read_sessions`] opens and narrows
//! the sessions of some [`locations`]. They then become a [`SelectedProfile`] or [`archive_contents`].
//!
//! ```
//! use oprofile_load::{Error, Observer, Purpose, locations, read_sessions};
//!
//! struct Stderr;
//! impl Observer for Stderr {
//!     fn tell(&self, message: impl std::fmt::Display) {
//!         eprintln!("{message}");
//!     }
//! }
//!
//! let empty = tempfile::tempdir()?;
//! let spec = analysis::Request::parse(&["session:night*".into()])?.first;
//! let stores = locations(&spec, Some(empty.path()), &Stderr)?;
//! let locator = symbols::Locator::new(Default::default(), &[])?;
//! let loaded = read_sessions(&spec, stores, locator, Purpose::Totals, &Stderr);
//! assert!(matches!(loaded, Err(Error::NoSession(_))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod archive;
mod containers;
mod continuous;
mod error;
mod hints;
mod no_match;
mod observer;
mod selected;
mod sessions;
mod timeline;

pub use archive::{ArchiveOptions, archive_contents};
pub use error::{Error, Result};
pub use hints::doubts;
pub use observer::Observer;
pub use selected::{HOT_PERCENT, SelectedProfile, debuginfo_hints};
pub use sessions::{Loaded, LoadedSession, Purpose, locations, read_sessions};

use sessions::source_search;
