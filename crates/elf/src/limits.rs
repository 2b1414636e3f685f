//! What one file may cost. Any user can have the recorder read a file, and a sparse or a
//! compressed one can claim any size. docs/symbols.md states these limits.

use std::io;

use bytes::Bytes;

pub(crate) const MIB: u64 = 1 << 20;

/// How many bytes the recorder reads of one file, in all.
pub const READ: u64 = 512 * MIB;
/// The size of a debug file that only its CRC identifies.
pub(crate) const CHECKSUMMED: u64 = 8192 * MIB;
/// The size to which a compressed kernel or module unpacks.
pub(crate) const UNPACKED_FILE: u64 = 512 * MIB;
/// The size to which `.gnu_debugdata` unpacks.
pub(crate) const UNPACKED_MINI_DEBUG_INFO: u64 = 128 * MIB;
/// The size of a DWARF section that is held in memory as a whole.
pub const DWARF_SECTION: u64 = 4096 * MIB;
/// The size of `.eh_frame` or `.debug_frame`, for unwinding.
pub const CALL_FRAMES: u64 = 256 * MIB;
/// The size of a Go program's table of functions, and of the data that is searched for it.
pub const GO_TABLE: u64 = 256 * MIB;
/// The size of a section of PLT stubs, function descriptors, links or packed MiniDebugInfo.
pub const OTHER_SECTION: u64 = 32 * MIB;
/// The number of symbols in one table.
pub const SYMBOLS: u64 = 1 << 23;
/// The length at which a name is cut.
pub const NAME_LEN: usize = 1 << 20;

/// Fails if `size` is over `limit`. `subject` is the start of the message, as in "it has".
pub(crate) fn check(subject: &str, size: u64, limit: u64) -> io::Result<()> {
    if size <= limit {
        return Ok(());
    }
    let limit = limit / MIB;
    let text = format!("{subject} more than the limit of {limit} MiB");
    Err(io::Error::other(text))
}

/// An empty buffer with room for `size` bytes. Lack of memory is an error, not an abort.
pub(crate) fn buffer(size: u64) -> io::Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let room = usize::try_from(size).unwrap_or(usize::MAX);
    buffer
        .try_reserve_exact(room)
        .map_err(|_| no_memory(size))?;
    Ok(buffer)
}

/// `bytes` in a buffer that can be changed. They are copied only if they are shared.
pub(crate) fn owned(bytes: Bytes) -> io::Result<Vec<u8>> {
    if bytes.is_unique() {
        return Ok(bytes.into());
    }
    let mut copy = buffer(bytes.len() as u64)?;
    copy.extend_from_slice(&bytes);
    Ok(copy)
}

fn no_memory(size: u64) -> io::Error {
    let text = format!("there is no memory for its {} MiB", size.div_ceil(MIB));
    io::Error::new(io::ErrorKind::OutOfMemory, text)
}
