//! What can go wrong when asking the system.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Unable to find process information for process {0}.")]
    NoProcess(u32),
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
}

impl Error {
    /// Turns a system call's error into one that says which `action` failed.
    pub fn during<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Self {
        move |error| Self::System(action, error.into())
    }
}

/// Turns the -1 of a C call into its error.
pub fn check(status: i32) -> io::Result<i32> {
    if status < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(status)
    }
}
