//! Stacks that outlive the batch in which they were sampled, as that of a long wait does.

use std::sync::Arc;

use profile::{Frame, StackId};

use crate::batch::{Batch, Moment};
use unwind::Code;

#[derive(Debug)]
pub(crate) enum HeldFrame {
    /// It means the same in every batch.
    Plain(Frame),
    InImage(Arc<Code>, profile::Offset),
    Anonymous(Arc<Code>, Moment),
}

#[derive(Clone, Debug)]
pub(crate) struct HeldStack {
    /// Innermost first.
    frames: Arc<[HeldFrame]>,
    empty: StackId,
    /// The serial number of a batch, and the stack's id there.
    known_as: (u32, StackId),
}

impl HeldStack {
    /// The stack of `frames`, which come innermost first, stand on `empty` and belong to `batch`.
    pub fn new(batch: &mut Batch, empty: StackId, frames: &[Frame]) -> Self {
        Self {
            frames: frames.iter().map(|&frame| batch.hold(frame)).collect(),
            empty,
            known_as: (batch.serial, batch.tallies[0].stack(empty, frames)),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.empty == StackId::ROOT
    }

    pub fn id_in(&self, batch: &mut Batch) -> StackId {
        if self.known_as.0 == batch.serial {
            return self.known_as.1;
        }
        let frames = Vec::from_iter(self.frames.iter().map(|frame| batch.restore(frame)));
        batch.tallies[0].stack(self.empty, &frames)
    }
}
