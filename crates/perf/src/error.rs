//! What can go wrong at the kernel edge, with the cure.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", events::explain_refusal(.0))]
    Open(io::Error),
    #[error(
        "cannot map a sample buffer for each CPU: {0}\n\
         Raise the locked-memory limit (ulimit -l) or kernel.perf_event_mlock_kb."
    )]
    Map(io::Error),
    #[error(transparent)]
    Host(#[from] host::Error),
}

impl Error {
    pub(crate) fn during<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Self {
        move |error| host::Error::during(action)(error).into()
    }

    /// Whether an event could not be opened for lack of privilege.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Open(error) if error.kind() == io::ErrorKind::PermissionDenied)
    }

    pub fn is_out_of_descriptors(&self) -> bool {
        matches!(self, Self::Open(error) if error.raw_os_error() == Some(libc::EMFILE))
    }

    /// Whether the task ended before its event could be opened.
    pub fn is_task_gone(&self) -> bool {
        matches!(self, Self::Open(error) if error.raw_os_error() == Some(libc::ESRCH))
    }
}
