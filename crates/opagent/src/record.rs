//! The bytes of a dump, as docs/internals/file-layouts.md lays them out.

use std::ffi::{CStr, c_ulong};
use std::io;

use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

const MAGIC: u32 = 0x4F74_496A;
/// OProfile's layout, with times in nanoseconds on `CLOCK_MONOTONIC`.
const VERSION: u32 = 2;
/// The profiler takes a longer record for damage, and reads no further.
const MAX_LEN: usize = 64 << 20;

pub fn header() -> Vec<u8> {
    let words = [MAGIC, VERSION, 40, 0, 0, 0].map(u32::to_ne_bytes);
    let target = format!("elf{}\0\0\0", c_ulong::BITS);
    [words.as_flattened(), &now(), target.as_bytes()].concat()
}

fn now() -> [u8; 8] {
    let now = clock_gettime(ClockId::Monotonic);
    (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64).to_ne_bytes()
}

/// A record whose length and time are still to be filled in.
pub struct DumpRecord(Vec<u8>);

impl DumpRecord {
    pub fn load(name: &CStr, address: u64, size: u32, code: Option<&[u8]>) -> Self {
        let code_pointer = code.map_or(0, |code| code.as_ptr().addr() as u64);
        let mut record = Self::new(0);
        record.0.extend(address.to_ne_bytes());
        record.0.extend(code_pointer.to_ne_bytes());
        record.0.extend(size.to_ne_bytes());
        record.0.extend([0; 4]);
        record.0.extend(name.to_bytes_with_nul());
        record.0.extend(code.unwrap_or_default());
        record
    }

    pub fn unload(address: u64) -> Self {
        let mut record = Self::new(1);
        record.0.extend(address.to_ne_bytes());
        record
    }

    /// The lines of the code that was loaded with `code_pointer`: an address, a line and a file each.
    pub fn lines<'a>(
        code_pointer: usize,
        entries: impl ExactSizeIterator<Item = (c_ulong, u32, &'a CStr)>,
    ) -> Self {
        let mut record = Self::new(3);
        record.0.extend((code_pointer as u64).to_ne_bytes());
        record.0.extend((entries.len() as u32).to_ne_bytes());
        record.0.extend([0; 4]);
        for (address, line, file) in entries {
            record.0.extend(address.to_ne_bytes());
            record.0.extend(line.to_ne_bytes());
            record.0.extend(file.to_bytes_with_nul());
        }
        record
    }

    fn new(kind: u32) -> Self {
        Self([&kind.to_ne_bytes()[..], &[0; 12]].concat())
    }

    /// The record's bytes, with its length and the present time filled in.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        let mut bytes = self.0;
        let len = bytes.len().next_multiple_of(8);
        if len > MAX_LEN {
            return Err(Errno::FBIG.into());
        }
        bytes.resize(len, 0);
        bytes[4..8].copy_from_slice(&(len as u32).to_ne_bytes());
        bytes[8..16].copy_from_slice(&now());
        Ok(bytes)
    }
}
