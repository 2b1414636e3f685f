//! Temporary files, which go when the tool ends, also if a signal ends it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;

pub use host::removed_on_signal;

/// Runs `tool` with a private directory, in which every crate's `tempfile` calls make their files.
pub fn with_temporary_directory<T>(tool: impl FnOnce() -> Result<T>) -> Result<T> {
    let parent = guard::temporary_directory();
    #[allow(clippy::disallowed_methods, reason = "guard has chosen the directory")]
    // Most reports need no such file, and the others will say why they cannot make theirs.
    let directory = removed_on_signal(tempfile::TempDir::path, || {
        tempfile::Builder::new()
            .prefix("oprofile-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&parent)
    });
    if let Ok(directory) = &directory {
        let _ = tempfile::env::override_temp_dir(directory.path());
    }
    let outcome = tool();
    host::wait_for_cleanup();
    outcome
}
