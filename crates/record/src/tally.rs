//! One event's samples in one batch.

use profile::{Context, Event, Frame, Profile, StackId};

#[derive(Debug)]
pub(crate) struct Tally {
    pub profile: Profile,
    /// The last sample's frames, outermost first, as (callers, frame, stack).
    last_stack: Vec<(StackId, Frame, StackId)>,
}

impl Tally {
    pub fn new(event: &Event) -> Self {
        let mut profile = Profile::default();
        profile.add_event(event.clone());
        Self {
            profile,
            last_stack: Vec::new(),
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

    /// Adds one sample that is worth `counts`.
    #[inline]
    pub fn count(&mut self, context: Context, stack: StackId, counts: u64) {
        self.profile.books.received += 1;
        if counts > 0 {
            self.profile.add_samples(context, stack, counts);
        }
    }
}
