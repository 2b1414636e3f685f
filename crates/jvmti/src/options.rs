//! What follows the `=` after the agent's path.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Default)]
pub struct Options {
    pub prints_version: bool,
    pub traces: bool,
    pub lease: Option<PathBuf>,
}

impl Options {
    /// Unknown words are ignored, as OProfile's agent ignores them.
    ///
    /// # Safety
    /// `text` is null or a C string.
    pub unsafe fn parse(text: *const c_char) -> Self {
        let mut options = Self::default();
        // SAFETY: the caller's promise.
        let mut rest = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes());
        while let Some(text) = rest {
            // A path may have commas, so it comes last.
            if let Some(path) = text.strip_prefix(b"while=") {
                options.lease = Some(OsStr::from_bytes(path).into());
                break;
            }
            let mut words = text.splitn(2, |&byte| byte == b',');
            match words.next() {
                Some(b"version") => options.prints_version = true,
                Some(b"debug") => options.traces = true,
                _ => {}
            }
            rest = words.next();
        }
        options
    }
}
