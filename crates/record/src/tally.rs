//! One event's samples in one batch.

use std::num::NonZeroU64;
use std::ops::Range;

use profile::{Context, Event, Frame, LabelsId, Profile, Slice, SliceId, StackId, Stamp, Unplaced};

use crate::{HashMap, Origin};

#[derive(Debug)]
pub(crate) struct Tally {
    pub profile: Profile,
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
            last_stack: Vec::new(),
            last_slice: None,
            labels: HashMap::default(),
        }
    }

    /// The stack of `frames`, which come innermost first and stand on `empty`.
    #[inline]
    pub fn stack(&mut self, empty: StackId, frames: &[Frame]) -> StackId {
        let mut stack = empty;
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

    /// The slice of a record's `time`, and the first time that is past it.
    #[inline]
    pub fn slice(&mut self, origin: Option<Origin>, time: u64) -> (SliceId, u64) {
        let (times, slice) = match &self.last_slice {
            Some(last) if last.0.contains(&time) => last,
            _ => self.start_slice(origin, time),
        };
        (*slice, times.end)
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

    /// Adds one sample that is worth `counts`.
    #[inline]
    pub fn count(&mut self, context: Context, stack: StackId, stamp: Stamp, counts: u64) {
        self.profile.books.received += 1;
        if counts > 0 {
            self.profile.add_cell(context, stack, stamp, counts);
        }
    }
}
