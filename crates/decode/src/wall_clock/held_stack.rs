//! Stacks that outlive the batch in which they were sampled, as that of a long wait does.

use std::sync::Arc;

use profile::{EventId, Frame, Offset, StackId};

use crate::batch::Batch;
use crate::frames::FrameKind;

#[derive(Clone, Debug)]
pub(crate) struct HeldStack {
    /// Innermost first.
    frames: Arc<[(FrameKind, Offset)]>,
    /// The empty stack that the frames stand on.
    base: StackId,
    /// The serial number of the batch in which the stack was sampled.
    first_batch: u32,
    id_in_first_batch: StackId,
}

impl HeldStack {
    /// The stack of `frames`, which come innermost first, stand on `base` and belong to `batch`.
    pub fn new(base: StackId, frames: &[Frame], event: EventId, batch: &mut Batch) -> Self {
        let hold = |frame: &Frame| (batch.kinds.get(frame.image).clone(), frame.offset);
        Self {
            frames: frames.iter().map(hold).collect(),
            base,
            first_batch: batch.kinds.serial,
            id_in_first_batch: batch.counts(event).stack(base, frames),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.base == StackId::ROOT
    }

    /// Whether both stacks are whole, and differ in no frame but the innermost.
    pub fn has_callers_of(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|s| s.frames.iter().skip(1).map(|(_, at)| at));
        self.is_whole() && other.is_whole() && own.eq(others)
    }

    pub fn id_in(&self, event: EventId, batch: &mut Batch) -> StackId {
        if self.first_batch == batch.kinds.serial {
            return self.id_in_first_batch;
        }
        let frames = Vec::from_iter(self.frames.iter().map(|(kind, offset)| Frame {
            image: batch.kinds.add(kind),
            offset: *offset,
        }));
        batch.counts(event).stack(self.base, &frames)
    }
}
