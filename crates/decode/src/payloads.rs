//! Keeps the chains, the raw data and the copied stacks of samples that have to wait.

use std::num::NonZeroU32;
use std::ops::Range;

use unwind::UserState;

use crate::sample::Sample;

/// A sample's position among those of one [`Payloads`], counted from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PayloadId(NonZeroU32);

#[derive(Debug)]
struct Stored {
    chain: Range<usize>,
    raw_data: Range<usize>,
    user: Option<StoredUserState>,
}

#[derive(Debug)]
struct StoredUserState {
    is_32_bit: bool,
    registers: Range<usize>,
    stack: Range<usize>,
}

/// The fields of varying size of many samples. The buffers are reused once all samples have left,
/// so that a sample allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Payloads {
    stored: Vec<Stored>,
    words: Vec<u64>,
    bytes: Vec<u8>,
    taken: usize,
}

impl Payloads {
    pub fn put(&mut self, sample: &Sample<'_>) -> PayloadId {
        #[inline]
        fn append<T: Copy>(to: &mut Vec<T>, more: &[T]) -> Range<usize> {
            if !more.is_empty() {
                to.extend_from_slice(more);
            }
            to.len() - more.len()..to.len()
        }
        let id = PayloadId(NonZeroU32::MIN.saturating_add(self.stored.len() as u32));
        self.stored.push(Stored {
            chain: append(&mut self.words, sample.chain),
            raw_data: append(&mut self.bytes, sample.raw_data),
            user: sample.user.map(|user| StoredUserState {
                is_32_bit: user.is_32_bit,
                registers: append(&mut self.words, user.registers),
                stack: append(&mut self.bytes, user.stack),
            }),
        });
        id
    }

    /// Gives `sample` the fields back that were put here.
    #[inline]
    pub fn take<'a>(&'a mut self, id: PayloadId, sample: &mut Sample<'a>) {
        self.taken += 1;
        let stored = &self.stored[id.0.get() as usize - 1];
        sample.chain = &self.words[stored.chain.clone()];
        sample.raw_data = &self.bytes[stored.raw_data.clone()];
        sample.user = stored.user.as_ref().map(|user| UserState {
            is_32_bit: user.is_32_bit,
            registers: &self.words[user.registers.clone()],
            stack: &self.bytes[user.stack.clone()],
        });
    }

    /// The size of the copied stacks and of the raw data.
    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    pub fn are_all_taken(&self) -> bool {
        self.taken == self.stored.len()
    }

    pub fn clear(&mut self) {
        self.stored.clear();
        self.words.clear();
        self.bytes.clear();
        self.taken = 0;
    }
}
