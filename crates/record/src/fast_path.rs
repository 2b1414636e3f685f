//! Most samples without callers differ from the one before only in address and time. They skip
//! the search for their process, mapping and context.

use std::ops::Range;

use profile::{Context, Frame, LabelsId, Offset, RuntimeAddr};

/// How to count one thread's samples in one mapping, until anything changes.
#[derive(Debug)]
pub(crate) struct FastPath {
    pub event: usize,
    pub context: Context,
    pub labels: LabelsId,
    pub weight: Option<crate::weight::Weight>,
    /// The addresses of the mapping.
    pub addresses: Range<RuntimeAddr>,
    /// The first sample's address and frame.
    pub first: (RuntimeAddr, Frame),
}

impl FastPath {
    #[inline]
    pub fn frame_at(&self, address: RuntimeAddr) -> Option<Frame> {
        let (first, frame) = self.first;
        let offset = Offset(frame.offset.0.wrapping_add(address.0.wrapping_sub(first.0)));
        let frame = Frame { offset, ..frame };
        self.addresses.contains(&address).then_some(frame)
    }
}
