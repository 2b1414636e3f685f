//! The locked file by which the agent knows that a recorder still wants names.

use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

/// The agent describes code until this is dropped, or this process ends in any way.
#[derive(Debug)]
pub(crate) struct Lease(NamedTempFile);

impl Lease {
    #[allow(
        clippy::disallowed_methods,
        reason = "makes a new file with a random name in a /tmp"
    )]
    pub fn new_in(directory: &Path) -> io::Result<Self> {
        let file = NamedTempFile::with_prefix_in(".oprofile-lease-", directory)?;
        file.as_file().try_lock()?;
        Ok(Self(file))
    }

    /// The agent's option for this lease, in a JVM that knows its directory as `directory`.
    pub fn option(&self, directory: &Path) -> String {
        let name = self.0.path().file_name().unwrap_or_default();
        format!("{OPTION}{}", directory.join(name).display())
    }

    /// Deletes the file, which the agent has open by now. The lock lasts as long as the result.
    pub fn into_lock(self) -> std::fs::File {
        self.0.into_file()
    }
}

pub(crate) const OPTION: &str = "while=";
