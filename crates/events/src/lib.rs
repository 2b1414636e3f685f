//! Which CPU this is, its events, and how the kernel wants them encoded.

#![forbid(unsafe_code)]

mod encoding;

pub use encoding::{Encoding, Opener};
