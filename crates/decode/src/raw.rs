//! Splits the bytes of a ring into records, and a record into fields.

/// One record, not yet decoded.
#[derive(Clone, Copy, Debug, Default)]
pub struct RawRecord<'a> {
    pub(crate) kind: u32,
    pub(crate) misc: u16,
    pub(crate) body: &'a [u8],
}

/// The records in the bytes of a ring. An impossible size gives a malformed record, the last.
#[inline]
pub fn raw_records(bytes: &[u8]) -> impl Iterator<Item = RawRecord<'_>> {
    let mut rest = Fields(bytes);
    std::iter::from_fn(move || {
        let (kind, misc, size) = (rest.u32()?, rest.u16()?, rest.u16()?);
        let len = usize::from(size).checked_sub(8);
        let Some(body) = len.and_then(|len| rest.take(len)) else {
            rest = Fields(&[]);
            return Some(RawRecord::default());
        };
        Some(RawRecord { kind, misc, body })
    })
}

/// The fields of a record that are still to be read, in the machine's byte order.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_ne_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_ne_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_ne_bytes)
    }

    #[inline]
    pub fn len(&mut self) -> Option<usize> {
        self.u64()?.try_into().ok()
    }

    #[inline]
    pub fn words(&mut self, count: usize) -> Option<impl Iterator<Item = u64> + use<'a>> {
        let (words, _) = self.take(count.checked_mul(8)?)?.as_chunks();
        Some(words.iter().map(|&word| u64::from_ne_bytes(word)))
    }

    pub fn name(self) -> Option<&'a [u8]> {
        Some(
            std::ffi::CStr::from_bytes_until_nul(self.0)
                .ok()?
                .to_bytes(),
        )
    }
}
