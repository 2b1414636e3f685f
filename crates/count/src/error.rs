//! Why counting cannot begin or go on.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kernel would not open the counters.
    #[error(transparent)]
    Refused(perf::Error),
    #[error("No valid tasks to monitor -- quitting.")]
    NoTasks,
    #[error(transparent)]
    Kernel(#[from] perf::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
