//! Cuts bytes into records, each of which begins with its type and its size.

use perf_event_open_sys::bindings::PERF_RECORD_SAMPLE;

use super::fields::{ByteOrder, Fields};

/// One record, not yet decoded.
#[derive(Clone, Copy, Debug)]
pub struct RawRecord<'a> {
    /// One of `PERF_RECORD_*`.
    pub kind: u32,
    /// The flags `PERF_RECORD_MISC_*`.
    pub misc: u16,
    pub body: &'a [u8],
}

impl RawRecord<'_> {
    pub const HEADER_SIZE: usize = 8;

    /// Stands for bytes that cannot be cut into records. No real record has the type 0.
    pub(super) const DAMAGED: Self = Self {
        kind: 0,
        misc: 0,
        body: &[],
    };

    /// Takes a record's header from `fields`. Returns the record without its body, and the length
    /// of that body.
    #[inline]
    pub fn header(fields: &mut Fields<'_>) -> Option<(Self, usize)> {
        let (kind, misc, size) = (fields.u32()?, fields.u16()?, fields.u16()?);
        let length = usize::from(size).checked_sub(Self::HEADER_SIZE)?;
        let body = &[];
        Some((Self { kind, misc, body }, length))
    }

    #[inline]
    pub fn is_sample(&self) -> bool {
        self.kind == PERF_RECORD_SAMPLE
    }
}

/// The records in the bytes of a ring. An impossible size gives a malformed record, the last.
#[inline]
pub fn raw_records(mut bytes: &[u8]) -> impl Iterator<Item = RawRecord<'_>> {
    std::iter::from_fn(move || {
        if bytes.len() < RawRecord::HEADER_SIZE {
            return None;
        }
        let mut rest = ByteOrder::NATIVE.fields(std::mem::take(&mut bytes));
        let Some((header, length)) = RawRecord::header(&mut rest) else {
            return Some(RawRecord::DAMAGED);
        };
        let Some(body) = rest.take(length as u64) else {
            return Some(RawRecord::DAMAGED);
        };
        bytes = rest.bytes;
        Some(RawRecord { body, ..header })
    })
}
