//! One event's samples in one batch. Every sample passes here, so the tables are kept small.

use profile::{Context, Event, Frame, Profile, StackId};

use crate::HashMap;

#[derive(Debug)]
pub(crate) struct Tally {
    /// It has all samples once the tally is [closed](Self::close).
    pub profile: Profile,
    /// The last sample's frames, outermost first, as (callers, frame, stack).
    last_stack: Vec<(StackId, Frame, StackId)>,
    context_numbers: HashMap<Context, u32>,
    /// By stack: its samples in the first context that it was seen in, which for most stacks is
    /// the only one, as (the context's number, count).
    first_counts: Vec<(u32, u32)>,
}

impl Tally {
    pub fn new(event: &Event) -> Self {
        let mut profile = Profile::default();
        profile.add_event(event.clone());
        Self {
            profile,
            last_stack: Vec::new(),
            context_numbers: HashMap::default(),
            first_counts: Vec::new(),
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

    #[inline]
    pub fn count(&mut self, context: Context, stack: StackId) {
        self.profile.books.received += 1;
        let next = self.context_numbers.len() as u32;
        let number = *self.context_numbers.entry(context).or_insert(next);
        self.first_counts
            .resize(self.profile.stacks.id_count(), (0, 0));
        match &mut self.first_counts[stack.index()] {
            unused @ (_, 0) => *unused = (number, 1),
            (first, count) if *first == number && *count < u32::MAX => *count += 1,
            _ => self.profile.add_samples(context, stack, 1),
        }
    }

    pub fn close(&mut self) {
        let mut contexts: Vec<_> = self.context_numbers.drain().collect();
        contexts.sort_unstable_by_key(|&(_, number)| number);
        let stacks: Vec<_> = self
            .profile
            .stacks
            .iter()
            .map(|(stack, ..)| stack)
            .collect();
        let counts = std::mem::take(&mut self.first_counts);
        for stack in stacks {
            if let Some(&(number, count @ 1..)) = counts.get(stack.index()) {
                self.profile
                    .add_samples(contexts[number as usize].0, stack, count.into());
            }
        }
    }
}
