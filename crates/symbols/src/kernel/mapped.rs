//! Maps a file into memory. This is the crate's only unsafe code.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use bytes::Bytes;

/// Maps `file` if it is a regular file that nobody else can write. Touching a page that has been
/// truncated away is fatal, so this is only for files of ours that are replaced and never changed.
pub(super) fn map_if_private(file: &File) -> io::Result<Option<Bytes>> {
    let metadata = file.metadata()?;
    let is_ours = metadata.uid() == rustix::process::geteuid().as_raw();
    if !(metadata.is_file() && is_ours && metadata.mode() & 0o077 == 0) {
        return Ok(None);
    }
    // SAFETY: no other user can change the file, and we never do.
    let mapping = unsafe { memmap2::Mmap::map(file) }?;
    Ok(Some(Bytes::from_owner(mapping)))
}
