//! The most that a `.tar.gz` may unpack to. A small file must not be able to fill a disk.

/// An archive may unpack to this many times its own size, plus the allowance. Binaries and debug
/// files shrink to about a third, and nearly empty sample files to a hundredth.
const MAX_RATIO: u64 = 200;
pub const ALLOWANCE: u64 = 64 << 20;
pub const MAX_UNPACKED_SIZE: u64 = 64 << 30;
/// The most entries, and also the most directories.
pub const MAX_ENTRIES: usize = 1 << 20;
/// The most bytes between the contents of two files. The tar reader keeps long names in memory.
pub const MAX_HEADER_SIZE: u64 = 64 << 10;

/// How many bytes an archive of `size` bytes may unpack to.
pub fn max_unpacked_size(size: u64) -> u64 {
    let limit = size.saturating_mul(MAX_RATIO).saturating_add(ALLOWANCE);
    limit.min(MAX_UNPACKED_SIZE)
}
