//! Why a file was not opened.

use std::io;
use std::path::PathBuf;

/// A failure of the system, or a refusal. Most texts are meant to follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a symbolic link, which is not followed here")]
    Link,
    #[error("another user's symbolic link, which root does not follow; name its target")]
    UntrustedLink,
    #[error(
        "{} is a link or a FIFO that another user controls, which root does not open",
        .0.display()
    )]
    UntrustedOutput(PathBuf),
    #[error("not a regular file")]
    NotRegular,
    /// It is a link of either kind, or no regular file.
    #[error("not a regular file of its own")]
    NotExclusive,
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
