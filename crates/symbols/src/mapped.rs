//! Maps a file into memory. This is the crate's only unsafe code.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use bytes::Bytes;

/// Touching a page that another process has truncated away is fatal, so the recorder maps no
/// file that others can write.
pub(crate) fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only and its contents are only ever parsed as untrusted
    // bytes, with bounds that come from its fixed length.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}

/// Bytes that gimli can keep pointers into.
#[derive(Clone, Debug, Default)]
pub(crate) struct StableBytes(pub Bytes);

impl std::ops::Deref for StableBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: moving a `Bytes` does not move what it points to.
unsafe impl gimli::StableDeref for StableBytes {}
// SAFETY: a clone points to the same bytes.
unsafe impl gimli::CloneStableDeref for StableBytes {}
