//! What can go wrong with a session, each with the file that it concerns.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error(
        "another profiler{} is recording into {}; stop it, or choose another --session-dir",
        pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default(),
        path.display()
    )]
    InUse { path: PathBuf, pid: Option<u32> },
    #[error("session {} already exists", .0.display())]
    SessionExists(PathBuf),
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path, source: impl Into<io::Error>) -> Self {
        Self::Io {
            action,
            path: path.to_owned(),
            source: source.into(),
        }
    }

    pub(crate) fn invalid(path: &Path, problem: impl ToString) -> Self {
        Self::Invalid {
            path: path.to_owned(),
            problem: problem.to_string(),
        }
    }

    pub(crate) fn is(&self, kind: io::ErrorKind) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == kind)
    }

    /// The message and its cause, for an error that is only warned of.
    pub(crate) fn with_cause(&self) -> String {
        match self {
            Self::Io { source, .. } => format!("{self}: {source}"),
            _ => self.to_string(),
        }
    }
}

pub(crate) trait IfPresent<T> {
    /// Turns the error of a missing file into `None`.
    fn if_present(self) -> Result<Option<T>>;
}

impl<T> IfPresent<T> for Result<T> {
    fn if_present(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.is(io::ErrorKind::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }
}
