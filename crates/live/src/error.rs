//! Why the last seconds cannot be shown.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the session has samples without their times, from an earlier release or from OProfile"
    )]
    NoTimes,
    #[error(transparent)]
    Columns(#[from] analysis::ColumnsConflict),
    #[error(transparent)]
    Binaries(#[from] symbols::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
