//! The bytes of an image, wherever they are.

use std::fs::File;

/// An image's bytes. Code that has an [`ImageReader`](crate::ImageReader) needs them only if it is the vDSO.
#[derive(Debug)]
pub enum ImageBytes {
    /// Held open, because the path may soon lead to another file or to none.
    Open(File),
    Bytes(Vec<u8>),
    Unavailable,
}
