//! Why a trial of an event failed.

use crate::Error;

pub(super) enum OpenFailure {
    /// The machine cannot measure the event in the way asked. The text gives the cause.
    Unsupported(String),
    Other(Error),
}

impl From<Error> for OpenFailure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
