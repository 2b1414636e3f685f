//! Reading the sessions that a profile specification names, for a report or an archive.
//!
//! This is where `sampledb` meets `analysis`, which knows no files. [`read_sessions`] opens the
//! sessions of some [`locations`], cuts them down to a query's scope, and adds them up. They then become a
//! [`SelectedProfile`] or [`archive_contents`].
//!
//! ```
//! use oprofile_load::{Error, Observer, ReadFor, locations, read_sessions};
//!
//! struct Stderr;
//! impl Observer for Stderr {
//!     fn tell(&self, notice: profile::Notice) {
//!         eprintln!("{notice}");
//!     }
//! }
//!
//! let empty = tempfile::tempdir()?;
//! let spec = oprofile_load::request(&["session:night*".into()])?.first;
//! let stores = locations(&spec, Some(empty.path()), &Stderr)?;
//! let locator = symbols::Locator::new(Default::default(), &[])?;
//! let query = analysis::Query::new(spec);
//! let loaded = read_sessions(query, stores, locator, ReadFor::Report, &Stderr);
//! assert!(matches!(loaded, Err(Error::NoSession(_))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod archive;
mod chosen;
mod containers;
mod error;
mod hints;
mod loaded;
mod no_match;
mod notices;
mod observer;
mod selected;
mod session_names;
mod sessions;
mod sum;
mod timeline;

pub use archive::{ArchiveOptions, archive_contents};
pub use error::{Error, Result};
pub use loaded::{Loaded, LoadedSession};
pub use notices::doubts;
pub use observer::Observer;
pub use selected::SelectedProfile;
pub use sessions::{ReadFor, locations, read_sessions, request};

use loaded::source_search;
