//! Why the settings or the daemon cannot be reached.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("correct or delete {}: line {number}, \"{line}\": {problem}", path.display())]
    BadLine {
        path: PathBuf,
        number: usize,
        line: String,
        problem: String,
    },
    #[error("cannot reach the daemon")]
    Unreachable(#[source] io::Error),
    #[error("the daemon in the session directory belongs to user {0}")]
    OtherUsers(u32),
    /// The cause is text, since an `io::Error` of a broken socket would pass for a closed stdout.
    #[error("the daemon has ended ({0}); see samples/oprofiled.log in the session directory")]
    Ended(String),
    /// The daemon could not do what was asked, and gives this reason.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    File(#[from] sampledb::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        Error::File(sampledb::Error::Io {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}
