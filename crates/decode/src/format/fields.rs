//! Reads numbers and strings in the byte order of the machine that recorded.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = match cfg!(target_endian = "big") {
        true => Self::Big,
        false => Self::Little,
    };

    #[inline]
    pub fn fields(self, bytes: &[u8]) -> Fields<'_> {
        Fields { bytes, order: self }
    }

    #[inline]
    fn word(self, bytes: [u8; 8]) -> u64 {
        match self {
            Self::Little => u64::from_le_bytes(bytes),
            Self::Big => u64::from_be_bytes(bytes),
        }
    }
}

/// The bytes that are still to be read. Every method returns `None` if too few are left.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub bytes: &'a [u8],
    pub order: ByteOrder,
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.bytes.split_off(..usize::try_from(length).ok()?)
    }

    /// Takes `length` bytes that hold fields of their own.
    #[inline]
    pub fn group(&mut self, length: u64) -> Option<Self> {
        Some(self.order.fields(self.take(length)?))
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        let bytes = self.array()?;
        Some(match self.order {
            ByteOrder::Little => u16::from_le_bytes(bytes),
            ByteOrder::Big => u16::from_be_bytes(bytes),
        })
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        let bytes = self.array()?;
        Some(match self.order {
            ByteOrder::Little => u32::from_le_bytes(bytes),
            ByteOrder::Big => u32::from_be_bytes(bytes),
        })
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(|bytes| self.order.word(bytes))
    }

    /// Takes `count` numbers of 64 bits.
    #[inline]
    pub fn words(&mut self, count: u64) -> Option<impl Iterator<Item = u64> + use<'a>> {
        let (order, (words, _)) = (self.order, self.take(count.checked_mul(8)?)?.as_chunks());
        Some(words.iter().map(move |&word| order.word(word)))
    }

    /// All that is left, up to its first zero byte.
    pub fn name(self) -> &'a [u8] {
        self.bytes.split(|&byte| byte == 0).next().unwrap_or(&[])
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.bytes.split_first_chunk()?;
        self.bytes = rest;
        Some(*first)
    }
}
