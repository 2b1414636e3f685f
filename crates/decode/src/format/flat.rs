//! Reads single fields of samples that begin with [`Layout::USUAL_HEAD`](super::Layout), in this
//! machine's byte order. Most samples without callers need no more decoding than that.

use profile::RuntimeAddr;

use super::raw::RawRecord;

type Word = [u8; 8];

#[inline]
pub(super) fn time_in_usual_head(sample: RawRecord<'_>) -> Option<u64> {
    let &[_ip, _thread, time] = sample.body.as_chunks().0.first_chunk()?;
    Some(u64::from_ne_bytes(time))
}

#[inline]
pub(super) fn source_in_usual_head(sample: RawRecord<'_>) -> Option<u64> {
    let &[_ip, _thread, _time, source] = sample.body.as_chunks().0.first_chunk()?;
    Some(u64::from_ne_bytes(source))
}

/// All the bytes of a flat sample, but for its address and its time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FlatPattern {
    kind: u32,
    misc: u16,
    thread: Word,
    source: Word,
    /// The cgroup's id, or zeros if the sample ends before that.
    cgroup: Word,
}

impl FlatPattern {
    /// `None` if `sample` has more than one field after its head.
    #[inline]
    pub fn of(sample: RawRecord<'_>) -> Option<Self> {
        Self::split(sample).map(|(pattern, ..)| pattern)
    }

    /// The address and the time of `record`, if it is a sample with this pattern.
    #[inline]
    pub fn address_and_time(&self, record: RawRecord<'_>) -> Option<(RuntimeAddr, u64)> {
        let (pattern, address, time) = Self::split(record)?;
        (pattern == *self).then_some((address, time))
    }

    #[inline]
    fn split(record: RawRecord<'_>) -> Option<(Self, RuntimeAddr, u64)> {
        let [ip, thread, time, source, cgroup] = match *record.body.as_chunks().0 {
            [ip, thread, time, source] => [ip, thread, time, source, [0; 8]],
            [ip, thread, time, source, cgroup] => [ip, thread, time, source, cgroup],
            _ => return None,
        };
        let pattern = Self {
            kind: record.kind,
            misc: record.misc,
            thread,
            source,
            cgroup,
        };
        let [ip, time] = [ip, time].map(u64::from_ne_bytes);
        Some((pattern, RuntimeAddr(ip), time))
    }
}
