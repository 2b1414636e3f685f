//! Files among other users: which links root follows, and who may read what is written.
//!
//! Root often runs the tools in a directory that another user owns, on a container's files, or on
//! an archive from elsewhere. A link planted there must not make root read, overwrite or delete
//! something else, and a FIFO must not make root wait. So every path that a tool writes at is
//! opened here, and clippy.toml forbids the plain calls in other crates.
//!
//! | To | Use | Root follows a link if |
//! |---|---|---|
//! | Read a file below a root | [`RootedPath`] | It is root's, or the file's owner's |
//! | Work in a directory | [`open_at`], [`make_directory`], [`Draft`] | It is root's |
//! | Overwrite a file | [`create`], [`create_below`] | It is root's, in a directory of root's |
//!
//! A private file is for its owner and, under sudo, for the user who called sudo: see
//! [`keep_private`].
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

mod access;
mod acl;
mod draft;
mod error;
mod handle;
mod open;
mod output;
mod rooted;
mod sudo;
mod trust;
mod walk;

pub use access::{
    close_to_strangers, is_public, is_roots_alone, is_shared, keep_private, let_caller_read,
    let_caller_read_new_files,
};
pub use draft::Draft;
pub use error::{AccessError, Error};
pub use handle::{HeldName, hold, path_of};
pub use open::{Links, make_directory, open_at, open_regular, open_to_append, temporary_directory};
pub use output::{Readers, create, create_below};
pub use rooted::{ResolvedPath, RootedPath};
pub use sudo::has_sudo_caller;
pub use walk::DIRECTORY;
