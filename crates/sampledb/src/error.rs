//! What can go wrong with a session, each with the file that it concerns.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error's text includes its cause, because it is often printed alone, as a warning.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error(
        "another profiler{} is recording into {}; stop it, or choose another --session-dir",
        pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default(),
        path.display()
    )]
    InUse { path: PathBuf, pid: Option<u32> },
    #[error(
        "cannot read {}: Permission denied. Profiles are private to their owner{}. Use sudo, or \
         ask the owner to let you in: setfacl -R -m u:{reader}:rX {}",
        path.display(),
        owner.map(|owner| format!(", who is user {owner}")).unwrap_or_default(),
        whole.display()
    )]
    Private {
        path: PathBuf,
        /// The session directory or the archive that holds `path`.
        whole: PathBuf,
        owner: Option<u32>,
        reader: u32,
    },
    #[error("session {} already exists", .0.display())]
    SessionExists(PathBuf),
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Io {
            action,
            path: path.to_owned(),
            cause: cause.into(),
        }
    }

    pub(crate) fn invalid(path: &Path, problem: impl ToString) -> Self {
        Self::Invalid {
            path: path.to_owned(),
            problem: problem.to_string(),
        }
    }

    /// Names the file that `guard` refused or failed to open.
    pub(crate) fn guarded(action: &'static str, path: &Path, error: guard::Error) -> Self {
        match error {
            guard::Error::Io(cause) => Self::io(action, path, cause),
            refusal => Self::invalid(path, refusal),
        }
    }

    /// Adds the cure, if the error is that this user may not read a part of `whole`.
    pub(crate) fn explain_refusal(self, whole: &Path) -> Self {
        match self {
            Self::Io { path, cause, .. } if cause.kind() == io::ErrorKind::PermissionDenied => {
                let nearest = path.ancestors().find_map(|path| path.metadata().ok());
                Self::Private {
                    whole: if path.starts_with(whole) {
                        whole
                    } else {
                        &path
                    }
                    .to_owned(),
                    owner: nearest.map(|metadata| metadata.uid()),
                    reader: rustix::process::geteuid().as_raw(),
                    path,
                }
            }
            other => other,
        }
    }

    /// Whether a write failed for lack of room, or of quota.
    pub fn is_full_disk(&self) -> bool {
        self.is(io::ErrorKind::StorageFull) || self.is(io::ErrorKind::QuotaExceeded)
    }

    pub(crate) fn is(&self, kind: io::ErrorKind) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == kind)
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
