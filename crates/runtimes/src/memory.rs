//! Bounded reads of a process's memory.

use std::ops::Range;

/// The memory is not mapped, may not be read, or does not hold what it should.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the runtime's memory could not be read")]
pub struct Unreadable;

/// The most bytes that one string or table may have.
const MAX_LEN: u64 = 1 << 20;

pub trait Memory {
    /// Fills all of `bytes` from `address`.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unreadable>;

    /// Says that these addresses will probably be read soon.
    fn prefetch(&self, _places: &[Range<u64>]) {}
}

/// Each method reads at `offset` from `base`. Both may come from the process, so their sum wraps.
impl dyn Memory + '_ {
    pub fn array<const N: usize>(&self, base: u64, offset: u64) -> Result<[u8; N], Unreadable> {
        let mut bytes = [0; N];
        self.read(base.wrapping_add(offset), &mut bytes)?;
        Ok(bytes)
    }

    pub fn u8(&self, base: u64, offset: u64) -> Result<u8, Unreadable> {
        self.array(base, offset).map(u8::from_ne_bytes)
    }

    pub fn u32(&self, base: u64, offset: u64) -> Result<u32, Unreadable> {
        self.array(base, offset).map(u32::from_ne_bytes)
    }

    pub fn u64(&self, base: u64, offset: u64) -> Result<u64, Unreadable> {
        self.array(base, offset).map(u64::from_ne_bytes)
    }

    pub fn bytes(&self, base: u64, offset: u64, len: u64) -> Result<Vec<u8>, Unreadable> {
        let mut bytes = Vec::new();
        self.refill(&mut bytes, base, offset, len).map(|()| bytes)
    }

    /// Replaces `bytes`. A `len` of over 1 MiB is refused.
    pub fn refill(
        &self,
        bytes: &mut Vec<u8>,
        base: u64,
        offset: u64,
        len: u64,
    ) -> Result<(), Unreadable> {
        if len > MAX_LEN {
            return Err(Unreadable);
        }
        bytes.resize(len as usize, 0);
        self.read(base.wrapping_add(offset), bytes)
    }
}

/// Memory that begins at address 0, for tests and fuzzing.
impl Memory for Vec<u8> {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unreadable> {
        let rest = usize::try_from(address).ok().and_then(|at| self.get(at..));
        bytes.copy_from_slice(
            rest.and_then(|rest| rest.get(..bytes.len()))
                .ok_or(Unreadable)?,
        );
        Ok(())
    }
}
