//! The most that a reader accepts.

/// The newest format version, which a packed file has.
pub const VERSION: u32 = 3;
/// The version of a file that is not packed, so that earlier releases can read it.
pub const PLAIN_VERSION: u32 = 2;
/// The largest profile file that is read.
pub const MAX_FILE_SIZE: u64 = 1 << 30;
/// The most events in one profile.
pub const MAX_EVENTS: usize = 4096;
/// The most runs in one profile.
pub const MAX_RUNS: usize = 65_536;
/// The most settings of one run.
pub const MAX_SETTINGS: usize = 256;
/// The most bytes that one byte of a packed section may become.
pub const MAX_PACKING_RATIO: usize = 16;
