//! The crate's rules, on sample machines and a fake kernel.

mod classic;
mod descriptions;
mod detection;
mod encoding;
mod fallbacks;
mod grammar;
mod machines;
mod s390;
mod tables;
