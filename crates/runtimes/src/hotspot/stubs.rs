//! The names of the routines that share a blob, such as `call_stub` and `jbyte_arraycopy`.
//!
//! The vmStructs leave out the list of these. An entry counts only if it lies within the blob.

use std::ops::Range;

use super::tables::{Field, text};
use crate::{Memory, Unreadable};

const MOST_STUBS: usize = 4096;
const NEXT: Field = Field::pointer(0);
const NAME: Field = Field::pointer(16);

pub(super) struct StubList {
    head: u64,
    start: Field,
    end: Field,
}

impl StubList {
    pub fn new(head: u64, version: u32) -> Self {
        // Java 8 has an index after the name.
        let start = if version == 8 { 32 } else { 24 };
        Self {
            head,
            start: Field::pointer(start),
            end: Field::pointer(start + 8),
        }
    }

    /// The part of `blob` around `address` in which no stub begins or ends, and its stub's name.
    pub fn around(
        &self,
        memory: &dyn Memory,
        blob: &Range<u64>,
        address: u64,
    ) -> Result<(Range<u64>, Option<String>), Unreadable> {
        let (mut part, mut name) = (blob.clone(), None);
        let mut next = memory.u64(self.head, 0)?;
        for _ in 0..MOST_STUBS {
            if next == 0 {
                break;
            }
            let entry = memory.bytes(next, 0, self.end.offset + 8)?;
            next = NEXT.of(&entry)?;
            let stub = self.start.of(&entry)?..self.end.of(&entry)?;
            if stub.is_empty() || stub.start < blob.start || stub.end > blob.end {
                continue;
            }
            for edge in [stub.start, stub.end] {
                match edge <= address {
                    true => part.start = part.start.max(edge),
                    false => part.end = part.end.min(edge),
                }
            }
            if stub.contains(&address) && name.is_none() {
                name = Some(text(memory, NAME.of(&entry)?)?);
            }
        }
        Ok((part, name))
    }
}
