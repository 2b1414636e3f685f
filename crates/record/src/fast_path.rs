//! The shortcut for samples without callers that are like the one before them, as most are.

use std::ops::Range;

use profile::{Context, Frame, Offset, RuntimeAddr};

/// How to count one thread's samples in one piece of code, until anything changes.
#[derive(Debug)]
pub(crate) struct Streak {
    pub event: usize,
    pub context: Context,
    /// Those of the code.
    pub addresses: Range<RuntimeAddr>,
    /// The first sample's address and frame.
    pub first: (RuntimeAddr, Frame),
}

impl Streak {
    #[inline]
    pub fn frame_at(&self, address: RuntimeAddr) -> Option<Frame> {
        let (first, frame) = self.first;
        let offset = Offset(frame.offset.0.wrapping_add(address.0.wrapping_sub(first.0)));
        let frame = Frame { offset, ..frame };
        self.addresses.contains(&address).then_some(frame)
    }
}
