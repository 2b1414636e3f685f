//! pprof's format: a gzipped protocol buffer, in which each sample lists its whole stack.

mod proto;
mod sample_types;
mod writer;

pub use writer::pprof;
