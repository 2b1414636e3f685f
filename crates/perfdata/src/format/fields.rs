//! Reads numbers and strings in the byte order of the machine that recorded.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub fn fields(self, bytes: &[u8]) -> Fields<'_> {
        Fields { bytes, order: self }
    }
}

/// The bytes that are still to be read. Every method returns `None` if too few are left.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub bytes: &'a [u8],
    pub order: ByteOrder,
}

impl<'a> Fields<'a> {
    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.bytes.split_off(..usize::try_from(length).ok()?)
    }

    /// Takes `length` bytes that hold fields of their own.
    pub fn group(&mut self, length: u64) -> Option<Self> {
        Some(self.order.fields(self.take(length)?))
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.little_endian().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.little_endian().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.little_endian().map(u64::from_le_bytes)
    }

    /// Takes `count` numbers of 64 bits.
    pub fn words(&mut self, count: u64) -> Option<impl Iterator<Item = u64> + use<'a>> {
        let mut words = self.group(count.checked_mul(8)?)?;
        Some(std::iter::from_fn(move || words.u64()))
    }

    /// All that is left, up to its first zero byte.
    pub fn name(self) -> &'a [u8] {
        self.bytes.split(|&byte| byte == 0).next().unwrap_or(&[])
    }

    /// Takes a string of perf's header: a length, then that many bytes, padded with zeros.
    pub fn string(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(String::from_utf8_lossy(self.group(length.into())?.name()).into_owned())
    }

    fn little_endian<const N: usize>(&mut self) -> Option<[u8; N]> {
        let mut bytes: [u8; N] = self.take(N as u64)?.try_into().ok()?;
        if self.order == ByteOrder::Big {
            bytes.reverse();
        }
        Some(bytes)
    }
}
