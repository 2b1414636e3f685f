//! Who is to blame for a wait.
//!
//! A lock is handed from waiter to waiter, so the thread that ends a wait has often waited for most
//! of the same time itself. That part of the wait goes to whoever is to blame for the waker's wait.

use std::ops::Range;
use std::sync::Arc;

use profile::{Interrupt, WaitKind};

use super::held_stack::HeldStack;
use crate::change::ThreadId;

/// The most parts of its past waits that a thread remembers.
const REMEMBERED: usize = 16;

#[derive(Clone, Debug)]
pub(crate) enum Culprit {
    Interrupt(Interrupt),
    Thread {
        thread: ThreadId,
        name: Arc<str>,
        /// Where the thread made the wake-up.
        stack: Option<HeldStack>,
    },
}

/// What tells one sort of wait from another.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub kind: Option<WaitKind>,
    pub stack: Option<HeldStack>,
}

impl Site {
    /// Whether a wait here and one at `other` can both be for one lock.
    fn may_share_a_lock_with(&self, other: &Self) -> bool {
        // A program that builds its locks on `poll` waits for its clients in the same two functions.
        let frames = match self.kind.or(other.kind) {
            None | Some(WaitKind::Lock) => 1,
            Some(WaitKind::Poll) => 3,
            Some(_) => return false,
        };
        let stacks = self.stack.as_ref().zip(other.stack.as_ref());
        (self.kind.zip(other.kind)).is_none_or(|(a, b)| a == b)
            && stacks.is_none_or(|(a, b)| a.begins_like(b, frames))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    times: Range<u64>,
    culprit: Culprit,
}

/// How a wait ended.
#[derive(Clone, Debug)]
pub(crate) struct Ending {
    waker: Culprit,
    /// Whether the waker runs the same program. No other thread takes turns at the program's locks.
    is_kin: bool,
    /// The parts of the wait in which the waker was waiting too, in their order.
    handed_over: Vec<Part>,
}

impl Ending {
    pub fn new(waker: Culprit, is_kin: bool) -> Self {
        Self {
            waker,
            is_kin,
            handed_over: Vec::new(),
        }
    }

    /// The waker's thread id, if it runs the same program.
    pub(super) fn kin(&self) -> Option<u32> {
        match self.waker {
            Culprit::Thread { thread, .. } if self.is_kin => Some(thread.tid),
            _ => None,
        }
    }

    pub(super) fn is_hard_interrupt(&self) -> bool {
        matches!(self.waker, Culprit::Interrupt(Interrupt::Hard))
    }

    pub(super) fn has_stack(&self) -> bool {
        matches!(self.waker, Culprit::Thread { stack: Some(_), .. })
    }

    /// Takes from the waker's `past` what concerns a wait at `site` that `began` then.
    pub(super) fn follow(&mut self, past: &PastWaits, site: &Site, began: u64) {
        let parts = past.0.iter();
        let parts =
            parts.filter(|(part, at)| part.times.end > began && at.may_share_a_lock_with(site));
        self.handed_over = parts.map(|(part, _)| part.clone()).collect();
    }

    /// Divides `times` among their culprits.
    pub(super) fn divide(&self, times: Range<u64>, mut take: impl FnMut(Range<u64>, &Culprit)) {
        let mut from = times.start;
        let mut until = |time: u64, culprit| {
            let to = time.min(times.end);
            if from < to {
                take(std::mem::replace(&mut from, to)..to, culprit);
            }
        };
        for part in &self.handed_over {
            until(part.times.start, &self.waker);
            until(part.times.end, &part.culprit);
        }
        until(times.end, &self.waker);
    }
}

/// The parts of a thread's waits that its own program has ended, oldest first.
#[derive(Debug, Default)]
pub(super) struct PastWaits(Vec<(Part, Site)>);

impl PastWaits {
    /// Notes that the thread was blocked at `site` during `times`.
    pub fn add(&mut self, ending: &Ending, times: Range<u64>, site: &Site) {
        let now = times.end;
        if !ending.is_kin || !site.may_share_a_lock_with(site) {
            return;
        }
        ending.divide(times, |times, culprit| {
            if self.0.len() == REMEMBERED {
                self.forget_one(now);
            }
            let culprit = culprit.clone();
            self.0.push((Part { times, culprit }, site.clone()));
        });
    }

    /// Drops the part that can be the least of any wait that ends `now` or later.
    fn forget_one(&mut self, now: u64) {
        let share = |index: &usize| {
            let times = &self.0[*index].0.times;
            (times.end - times.start) as f64 / now.saturating_sub(times.start) as f64
        };
        if let Some(least) = (0..self.0.len()).min_by(|a, b| share(a).total_cmp(&share(b))) {
            self.0.remove(least);
        }
    }
}
