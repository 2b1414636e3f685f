//! Why a file was not opened, or did not get the readers that it should have.

use std::io;
use std::path::PathBuf;

/// A failure of the system, or a refusal. The texts are meant to follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a symbolic link, which is not followed here")]
    Link,
    #[error(
        "{} is another user's symbolic link, which root does not follow; name its target",
        .0.display()
    )]
    UntrustedLink(PathBuf),
    #[error(
        "{} is a symbolic link in another user's directory, which root does not follow before \
         Linux 2.6.39; name its target",
        .0.display()
    )]
    ExchangeableLink(PathBuf),
    #[error(
        "{} is a link or a FIFO that another user controls, which root does not open",
        .0.display()
    )]
    UntrustedOutput(PathBuf),
    #[error("another user's file, who could read the output; choose another name")]
    OtherUsersFile,
    #[error("not a regular file")]
    NotRegular,
    /// The file is a symbolic link, has a second name, or is no regular file.
    #[error("not a regular file of its own")]
    NotExclusive,
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            refusal => Self::other(refusal),
        }
    }
}

/// A file can be written, but has other readers than it should. The texts follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("cannot be made private ({0}), so other users may be able to read it")]
    NotPrivate(io::Error),
    #[error(
        "is private to root, and user {caller}, who called sudo, cannot be given the right to read \
         it, because {}; read it with sudo",
        why_no_acl(cause)
    )]
    CallerCannotRead { caller: u32, cause: io::Error },
}

fn why_no_acl(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::Unsupported => "its file system has no ACLs".to_owned(),
        _ => format!("its ACL cannot be set ({cause})"),
    }
}
