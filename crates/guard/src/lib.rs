//! Guarded opening of files that other users control.
//!
//! Root often runs the tools in a directory that another user owns, on a container's files, or on
//! an archive from elsewhere. A link planted there must not make it read, overwrite or delete
//! something else, and a FIFO must not make it wait.
//!
//! | To | Use | Root follows a link if |
//! |---|---|---|
//! | Read a file below a root | [`RootedPath`] | It is root's, or the file's owner's |
//! | Work in a directory | [`open_at`], [`open_regular`] | It is root's |
//! | Write output | [`create`], [`create_below`] | It is root's, in a directory of root's |
//!
//! ```
//! use oprofile_guard::RootedPath;
//!
//! let archive = tempfile::tempdir()?;
//! std::fs::write(archive.path().join("libc.so.6"), "the archive's copy")?;
//! std::os::unix::fs::symlink("/../../libc.so.6", archive.path().join("link"))?;
//!
//! let file = RootedPath::new(archive.path(), "/link").follow()?.open()?;
//! assert_eq!(std::io::read_to_string(file)?, "the archive's copy");
//! # Ok::<(), std::io::Error>(())
//! ```

#![forbid(unsafe_code)]

mod error;
mod open;
mod output;
mod rooted;
mod trust;

pub use error::Error;
pub use open::{DIRECTORY, Links, open_at, open_regular, open_to_append};
pub use output::{create, create_below};
pub use rooted::{ResolvedPath, RootedPath};
