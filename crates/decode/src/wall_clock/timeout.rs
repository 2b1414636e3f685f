//! A wait that a timer has only interrupted.
//!
//! PostgreSQL looks for a deadlock after a second of waiting for a lock, and then waits on. Whoever
//! ends the second wait is to blame for the first one too.

use std::ops::Range;

use profile::{State, WaitKind};

use super::blame::Ending;
use super::held_stack::HeldStack;
use super::reason::Reason;
use super::spent::{Cause, Place, Spent, Stretch};
use super::wait::Wait;

/// A shorter wait, in nanoseconds, may have no stack of its own.
const SHORTEST: u64 = 50_000_000;
/// A wait goes on if the thread is back in it within this part of its length.
const BACK_WITHIN: u64 = 4;

#[derive(Debug)]
pub(super) struct Timeout {
    times: Range<u64>,
    stack: HeldStack,
    reason: Reason,
    cpu: u32,
    /// Whether the wait itself followed a timeout. A thread that keeps timing out waits for its timer.
    is_periodic: bool,
}

impl Timeout {
    /// `wait`, if a timer has ended it after the `times` for which it was blocked.
    pub fn of(wait: &Wait, times: Range<u64>, last: Option<&Self>) -> Option<Self> {
        let is_timed_out = wait.ending.as_ref()?.is_hard_interrupt()
            && matches!(wait.reason.kind, Some(WaitKind::Lock | WaitKind::Poll))
            && times.start + SHORTEST <= times.end;
        Some(Self {
            times,
            stack: wait
                .stack
                .as_ref()
                .and(wait.best_stack())
                .filter(|_| is_timed_out)?
                .clone(),
            reason: wait.reason.clone(),
            cpu: wait.cpu,
            is_periodic: last.is_some_and(|last| last.is_followed_by(wait)),
        })
    }

    fn is_followed_by(&self, wait: &Wait) -> bool {
        let Range { start, end } = self.times;
        wait.began <= end + (end - start) / BACK_WITHIN
            && (wait.best_stack()).is_some_and(|stack| stack.begins_like(&self.stack, usize::MAX))
    }

    /// When this wait began, if it goes on in `wait`.
    pub fn start_of(&self, wait: &Wait) -> Option<u64> {
        (!self.is_periodic && self.is_followed_by(wait)).then_some(self.times.start)
    }

    pub fn blame(self, ending: &Ending, spent: &mut Spent) {
        ending.divide(self.times, |times, culprit| {
            spent.blamed_late.push(Stretch {
                state: State::Blocked,
                place: Place::Stack(self.stack.clone()),
                cause: Cause {
                    reason: self.reason.clone(),
                    culprit: Some(culprit.clone()),
                },
                times,
                cpu: self.cpu,
            });
        });
    }
}
