//! From an image and an offset to a function, a line and an inline chain.

pub mod jit;
