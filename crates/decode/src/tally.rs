//! One event's samples in one batch.

use std::num::NonZeroU64;
use std::ops::Range;

use profile::{
    CellBuffer, Context, Event, Frame, LabelsId, Profile, Slice, SliceId, StackId, Stamp, Unplaced,
};

use crate::stack::ChainDigest;
use crate::{HashMap, Origin};

#[derive(Debug)]
pub(crate) struct Tally {
    pub profile: Profile,
    /// What `profile` lacks until [`close`](Self::close).
    cells: CellBuffer,
    /// The stack of each of the kernel's chains so far, which need not be judged again.
    pub chains: HashMap<ChainDigest, StackId>,
    /// The last sample's frames, outermost first, as (callers, frame, stack).
    last_stack: Vec<(StackId, Frame, StackId)>,
    /// The last sample's slice, with the times of records that lie in it.
    last_slice: Option<(Range<u64>, SliceId)>,
    /// The labels of each thread as of its last sample, with the id of the cgroup in that sample.
    /// Those of a thread that is left out are `None`.
    pub labels: HashMap<u32, (Option<NonZeroU64>, Option<LabelsId>)>,
}

impl Tally {
    pub fn new(event: &Event) -> Self {
        let mut profile = Profile::default();
        profile.add_event(event.clone());
        Self {
            profile,
            cells: CellBuffer::default(),
            chains: HashMap::default(),
            last_stack: Vec::new(),
            last_slice: None,
            labels: HashMap::default(),
        }
    }

    /// The stack of `frames`, which come innermost first and stand on `base`.
    #[inline(always)]
    pub fn stack(&mut self, base: StackId, frames: &[Frame]) -> StackId {
        match *frames {
            [] => base,
            [frame] => self.profile.stacks.push(base, frame),
            _ => self.deep_stack(base, frames),
        }
    }

    fn deep_stack(&mut self, base: StackId, frames: &[Frame]) -> StackId {
        let mut stack = base;
        for (depth, &frame) in frames.iter().rev().enumerate() {
            stack = match self.last_stack.get(depth) {
                // One sample mostly has the outer frames of the one before.
                Some(&(callers, known, next)) if (callers, known) == (stack, frame) => next,
                _ => {
                    let next = self.profile.stacks.push(stack, frame);
                    self.last_stack.truncate(depth);
                    self.last_stack.push((stack, frame, next));
                    next
                }
            };
        }
        stack
    }

    /// The slice of a record's `time`, and all times that lie in it.
    #[inline]
    pub fn slice(&mut self, origin: Option<Origin>, time: u64) -> (SliceId, Range<u64>) {
        let (times, slice) = match &self.last_slice {
            Some(last) if last.0.contains(&time) => last,
            _ => self.start_slice(origin, time),
        };
        (*slice, times.clone())
    }

    #[cold]
    fn start_slice(&mut self, origin: Option<Origin>, time: u64) -> &(Range<u64>, SliceId) {
        let (times, slice) = match origin.map(|origin| origin.slice_at(time)) {
            Some((slice, end)) => (end.saturating_sub(Slice::NARROWEST)..end, Some(slice)),
            None => (0..u64::MAX, None),
        };
        self.last_slice
            .insert((times, self.profile.add_slice(slice)))
    }

    pub fn unplaced(&mut self, reason: Unplaced) {
        self.profile.books.received += 1;
        *self.profile.books.unplaced.entry(reason).or_default() += 1;
    }

    /// Adds so many `samples`, which together are worth `counts`.
    #[inline]
    pub fn count(
        &mut self,
        context: Context,
        stack: StackId,
        stamp: Stamp,
        (samples, counts): (u64, u64),
    ) {
        self.profile.books.received += samples;
        if counts > 0 {
            (self.cells).add(&mut self.profile, (context, stack), stamp, counts);
        }
    }

    pub fn close(&mut self) {
        self.cells.flush(&mut self.profile);
    }
}
