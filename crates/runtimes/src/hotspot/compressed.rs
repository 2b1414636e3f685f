//! The numbers of one to five bytes in HotSpot's tables of lines and of inlined calls.

use crate::Unreadable;

/// A byte below this is the last of its number. Each further byte is worth 64 times the one before.
const FIRST_CONTINUING_BYTE: u8 = 192;

pub(super) struct Numbers<'a> {
    rest: &'a [u8],
    /// From Java 20 on, each byte is stored one higher, so that none is 0.
    bias: u32,
}

impl<'a> Numbers<'a> {
    pub fn new(bytes: &'a [u8], version: u32) -> Self {
        Self {
            rest: bytes,
            bias: (version >= 20).into(),
        }
    }

    pub fn byte(&mut self) -> Result<u8, Unreadable> {
        self.rest.split_off_first().copied().ok_or(Unreadable)
    }

    pub fn unsigned(&mut self) -> Result<u32, Unreadable> {
        let mut sum = 0_u32;
        for index in 0..5 {
            let byte = self.byte()?;
            let digit = u32::from(byte).checked_sub(self.bias).ok_or(Unreadable)?;
            sum = sum.wrapping_add(digit << (6 * index));
            if byte < FIRST_CONTINUING_BYTE {
                break;
            }
        }
        Ok(sum)
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Result<i32, Unreadable> {
        let number = self.unsigned()?;
        Ok((number >> 1).cast_signed() ^ -(number & 1).cast_signed())
    }
}
