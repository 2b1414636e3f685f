//! One event's counts in one batch.

use std::ops::Range;

use profile::{
    CellBuffer, Context, Event, EventId, Frame, Profile, Slice, SliceId, StackId, Stamp, Unplaced,
};

use crate::HashMap;
use crate::chain::ChainDigest;
use crate::origin::Origin;
use crate::waker_labels::UnnamedWakers;

/// A slice, with the times of the records that lie in it.
#[derive(Clone, Debug)]
pub(crate) struct TimedSlice {
    pub id: SliceId,
    pub times: Range<u64>,
}

/// The stack that results when `frame` is pushed on `callers`.
#[derive(Clone, Copy, Debug)]
struct Pushed {
    callers: StackId,
    frame: Frame,
    stack: StackId,
}

#[derive(Debug)]
pub(crate) struct EventCounts {
    /// The profile's only event is [`ONLY_EVENT`](Self::ONLY_EVENT).
    pub profile: Profile,
    /// The cells that `profile` lacks until [`close`](Self::close).
    cells: CellBuffer,
    /// The stack of each of the kernel's chains so far, which need not be judged again.
    pub chains: HashMap<ChainDigest, StackId>,
    pub wakers: UnnamedWakers,
    /// The frames of the last sample that had callers, outermost first.
    last_stack: Vec<Pushed>,
    last_slice: Option<TimedSlice>,
}

impl EventCounts {
    pub const ONLY_EVENT: EventId = EventId(0);

    pub fn new(event: &Event) -> Self {
        let mut profile = Profile::default();
        profile.add_event(event.clone());
        Self {
            profile,
            cells: CellBuffer::default(),
            chains: HashMap::default(),
            wakers: UnnamedWakers::default(),
            last_stack: Vec::new(),
            last_slice: None,
        }
    }

    pub fn event(&self) -> &Event {
        self.profile.event(Self::ONLY_EVENT)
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
        let mut callers = base;
        for (depth, &frame) in frames.iter().rev().enumerate() {
            callers = match self.last_stack.get(depth) {
                // A sample mostly has the outer frames of the sample before.
                Some(last) if (last.callers, last.frame) == (callers, frame) => last.stack,
                _ => {
                    let stack = self.profile.stacks.push(callers, frame);
                    self.last_stack.truncate(depth);
                    self.last_stack.push(Pushed {
                        callers,
                        frame,
                        stack,
                    });
                    stack
                }
            };
        }
        callers
    }

    /// The slice in which a record's `time` lies.
    #[inline]
    pub fn slice(&mut self, origin: Option<Origin>, time: u64) -> TimedSlice {
        match &self.last_slice {
            Some(last) if last.times.contains(&time) => last.clone(),
            _ => self.start_slice(origin, time),
        }
    }

    #[cold]
    fn start_slice(&mut self, origin: Option<Origin>, time: u64) -> TimedSlice {
        let (times, slice) = match origin.map(|origin| origin.slice_at(time)) {
            Some((slice, end)) => (end.saturating_sub(Slice::NARROWEST)..end, Some(slice)),
            None => (0..u64::MAX, None),
        };
        let id = self.profile.add_slice(slice);
        self.last_slice.insert(TimedSlice { id, times }).clone()
    }

    /// Enters so many samples in the books. Their counts are [added](Self::add) apart from that.
    #[inline]
    pub fn note_received(&mut self, samples: u64) {
        self.profile.books.received += samples;
    }

    /// Enters a sample that has no frame in the books.
    pub fn note_unplaced(&mut self, reason: Unplaced) {
        self.note_received(1);
        *self.profile.books.unplaced.entry(reason).or_default() += 1;
    }

    pub fn note_throttling(&mut self) {
        let name = self.event().name.clone();
        self.profile.books.throttled.insert(name);
    }

    #[inline]
    pub fn add(&mut self, context: Context, stack: StackId, stamp: Stamp, counts: u64) {
        if counts > 0 {
            (self.cells).add(&mut self.profile, (context, stack), stamp, counts);
        }
    }

    /// Completes `profile`. Returns empty counts for the next batch, with room for as many stacks.
    pub fn close(&mut self) -> Self {
        self.cells.flush(&mut self.profile);
        let mut next = Self::new(self.event());
        next.profile.stacks.reserve(self.profile.stacks.id_count());
        next
    }
}
