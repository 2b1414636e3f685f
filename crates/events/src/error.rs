//! Why an event cannot be used.

/// Why an event cannot be used. Its text is complete, and can go to stderr as it is.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    is_bad_specification: bool,
}

impl Error {
    pub(crate) fn bad(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_bad_specification: true,
        }
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_bad_specification: false,
        }
    }

    /// Adds a line, unless it is empty.
    pub(crate) fn and(mut self, line: impl AsRef<str>) -> Self {
        if !line.as_ref().is_empty() {
            self.message = format!("{}\n{}", self.message, line.as_ref());
        }
        self
    }

    /// Whether the fault is in what was typed, not in what this machine can do.
    pub fn is_bad_specification(&self) -> bool {
        self.is_bad_specification
    }
}
