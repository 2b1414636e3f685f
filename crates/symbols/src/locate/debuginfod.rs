//! Asks elfutils' client, which knows the servers, the cache and the user's settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Problem;
use crate::build_id::hex;

#[derive(Default)]
pub(crate) struct Debuginfod {
    failure: OnceLock<String>,
    has_told: AtomicBool,
}

impl Debuginfod {
    /// The cached copy of the `debuginfo` or the `executable` with the build-id `id`.
    pub fn fetch(&self, what: &str, id: &[u8]) -> Option<PathBuf> {
        let mut client = Command::new("debuginfod-find");
        client.args([what, &hex(id)]).stdin(Stdio::null());
        let failure = match client.output() {
            Ok(output) if output.status.success() => {
                return Some(OsStr::from_bytes(output.stdout.trim_ascii_end()).into());
            }
            Ok(_) if std::env::var_os("DEBUGINFOD_URLS").is_some_and(|urls| !urls.is_empty()) => {
                return None;
            }
            Ok(_) => "DEBUGINFOD_URLS names no server".to_owned(),
            Err(error) => format!("debuginfod-find, from elfutils, cannot be run: {error}"),
        };
        self.failure.get_or_init(|| failure);
        None
    }

    pub fn take_problem(&self) -> Option<Problem> {
        let cause = self.failure.get()?.clone();
        (!self.has_told.swap(true, Ordering::Relaxed)).then_some(Problem::NoDebuginfod { cause })
    }
}
