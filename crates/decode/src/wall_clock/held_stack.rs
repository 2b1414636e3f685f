//! Stacks that outlive the batch in which they were sampled, as that of a long wait does.

use std::sync::Arc;

use profile::{EventId, Frame, Offset, StackId};

use crate::batch::Batch;
use crate::event_counts::EventCounts;
use crate::frames::{FrameKind, FrameKinds};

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

    /// Whether the innermost `frames` of both stacks are equal, as far as both have so many.
    pub fn begins_like(&self, other: &Self, frames: usize) -> bool {
        let mut pairs = self.frames.iter().zip(&*other.frames).take(frames);
        pairs.all(|((_, own), (_, others))| own == others)
    }

    pub fn id_in(&self, event: EventId, batch: &mut Batch) -> StackId {
        if self.first_batch == batch.kinds.serial {
            return self.id_in_first_batch;
        }
        let frames = self.frames_among(&mut batch.kinds);
        batch.counts(event).stack(self.base, &frames)
    }

    /// The stack's id among `counts`, which are not those that it was sampled for.
    pub fn id_among(&self, counts: &mut EventCounts, kinds: &mut FrameKinds) -> StackId {
        counts.stack(self.base, &self.frames_among(kinds))
    }

    fn frames_among(&self, kinds: &mut FrameKinds) -> Vec<Frame> {
        Vec::from_iter(self.frames.iter().map(|(kind, offset)| Frame {
            image: kinds.add(kind),
            offset: *offset,
        }))
    }
}
