//! What a thread's clock has to tell about the time that has passed.

use std::ops::Range;

use profile::State;

use super::blame::Culprit;
use super::held_stack::HeldStack;
use super::reason::Reason;

/// How much of a thread's time so far is turned into ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spending {
    /// Time that may yet get a stack or another state is left for later.
    Known,
    All,
}

/// Where a stretch of time gets its stack from.
#[derive(Clone, Debug)]
pub(crate) enum Place {
    /// The thread is known to have been in this stack.
    Stack(HeldStack),
    /// The time had a chance of being sampled, so the [`Estimate`]s stand for it.
    Estimated,
    /// No sample stands for the time.
    Unknown,
}

/// What blocked time was for, and who is to blame for it. Other time has neither.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cause {
    pub reason: Reason,
    pub culprit: Option<Culprit>,
}

impl Cause {
    pub fn wakers_stack(&self) -> Option<&HeldStack> {
        match self.culprit.as_ref()? {
            Culprit::Thread { stack, .. } => stack.as_ref(),
            Culprit::Interrupt(_) => None,
        }
    }
}

/// A stretch of a thread's time, as its switch records measure it.
#[derive(Debug)]
pub(crate) struct Stretch {
    pub state: State,
    pub place: Place,
    pub cause: Cause,
    pub times: Range<u64>,
    pub cpu: u32,
}

/// A stack that was chosen by chance, and the nanoseconds that it stands for.
#[derive(Debug)]
pub(crate) struct Estimate {
    pub state: State,
    pub stack: HeldStack,
    pub cause: Cause,
    pub time: u64,
    pub cpu: u32,
    pub length: u64,
    /// Whether such estimates miss some time always, and not only by chance.
    pub is_partial: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Spent {
    pub stretches: Vec<Stretch>,
    pub estimates: Vec<Estimate>,
    /// Stretches that were spent earlier, before their culprits were known.
    pub blamed_late: Vec<Stretch>,
    /// The length of the short waits that count as blocked only because nothing divides them.
    pub(super) undivided: u64,
}

impl Spent {
    /// Drops all that lies outside `span`.
    pub(super) fn confine_to(&mut self, span: &Range<u64>) {
        for stretches in [&mut self.stretches, &mut self.blamed_late] {
            stretches.retain_mut(|Stretch { times, .. }| {
                *times = times.start.max(span.start)..times.end.min(span.end);
                times.start < times.end
            });
        }
        (self.estimates).retain(|estimate| (span.start..=span.end).contains(&estimate.time));
    }
}
