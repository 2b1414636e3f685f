//! Why there is nothing to report. Each text lists what there is instead, or how to get it.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The specification names something that is no session.
    #[error("{0}")]
    NoSession(String),
    /// The sessions are empty.
    #[error("{0}")]
    NoSamples(String),
    /// The sessions hold samples, and the specification selects none of them.
    #[error("{0}")]
    TooStrict(String),
    /// A session lacks the times, labels or ids that were asked for.
    #[error("{0}")]
    Lacking(String),
    #[error(transparent)]
    Observer(std::io::Error),
    #[error(transparent)]
    Specification(#[from] analysis::SpecificationError),

    #[error(transparent)]
    Store(#[from] sampledb::Error),
    #[error(transparent)]
    Modes(#[from] sampledb::ModesDiffer),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
