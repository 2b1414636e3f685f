//! One wait of a thread, from the switch that took its CPU to the one that gave it a CPU again.

use std::ops::Range;

use profile::{State, WaitKind};

use super::blame::{Ending, Site};
use super::held_stack::HeldStack;
use super::reason::Reason;
use super::spent::{Cause, Estimate, Place, Spent, Stretch};
use crate::counter::Opening;

/// A wait of so many nanoseconds has its own stack or none. Such waits are too few to estimate.
pub(super) const TOO_LONG_TO_ESTIMATE: u64 = 100_000_000;

/// How a wait came to be chosen at random.
#[derive(Clone, Copy, Debug)]
pub(super) enum Chance {
    /// The wait's switch was sampled, with a chance of one in this number.
    OneIn(u64),
    /// Looks at random moments hit it, which together stand for so many nanoseconds.
    Looks(u64),
}

/// The sample of one switch in `period`.
#[derive(Debug)]
pub(super) struct SwitchSample {
    pub stack: HeldStack,
    pub period: u64,
    pub kind: Option<WaitKind>,
    pub opening: Option<Opening>,
    /// Whether the stack lacks the frames of a language, which only a look can find.
    pub lacks_language: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Wait {
    pub began: u64,
    /// The start of the part that has not been counted.
    pub from: u64,
    pub to: u64,
    pub cpu: u32,
    /// From when the thread could have run, if that is known.
    pub ready_since: Option<u64>,
    /// The thread was seen blocked at this time.
    pub blocked_until: u64,
    /// A stack that was found without regard to chance, and so stands for this wait alone.
    pub stack: Option<HeldStack>,
    pub chosen: Option<(HeldStack, Chance)>,
    /// An interpreter's stack without its language, for a long wait that no look finds.
    pub native_stack: Option<Box<HeldStack>>,
    pub reason: Reason,
    /// The file that the wait is on, whose name comes a little after the wait's switch.
    pub opening: Option<Opening>,
    pub ending: Option<Box<Ending>>,
    /// The start of the part that has been counted without its culprits, which ends at `from`.
    pub unblamed: u64,
    /// Whether the wait began with a switch, which could have been sampled.
    pub had_chance: bool,
    /// Whether the thread was preempted at a point that it had no part in choosing.
    pub is_interruption: bool,
}

impl Wait {
    pub fn new(began: u64, cpu: u32) -> Self {
        Self {
            began,
            from: began,
            to: began,
            cpu,
            ready_since: None,
            blocked_until: began,
            stack: None,
            chosen: None,
            native_stack: None,
            reason: Reason::default(),
            opening: None,
            ending: None,
            unblamed: began,
            had_chance: false,
            is_interruption: false,
        }
    }

    pub fn is_ready_throughout(&self) -> bool {
        self.ready_since == Some(self.began)
    }

    pub fn was_sampled_in(
        &mut self,
        SwitchSample {
            stack,
            period,
            kind,
            opening,
            lacks_language,
        }: SwitchSample,
    ) {
        self.reason.kind = self.reason.kind.or(kind);
        self.opening = self.opening.take().or(opening);
        match period {
            _ if lacks_language => self.native_stack = Some(stack.into()),
            1 => self.stack = Some(stack),
            _ => self.chosen = Some((stack, Chance::OneIn(period))),
        }
    }

    /// The thread was seen blocked at `time`, by a look at a random moment if that `stands_for` time.
    pub fn was_seen_in(&mut self, stack: HeldStack, time: u64, stands_for: Option<u64>) {
        self.blocked_until = self.blocked_until.max(time);
        match (stands_for, &mut self.chosen) {
            (None, _) => _ = self.stack.get_or_insert(stack),
            (Some(more), Some((_, Chance::Looks(sum)))) => *sum += more,
            (Some(length), chosen) => _ = chosen.get_or_insert((stack, Chance::Looks(length))),
        }
    }

    /// The best stack that is known. One from `/proc` can be cut short for lack of registers.
    pub fn best_stack(&self) -> Option<&HeldStack> {
        let chosen = self.chosen.as_ref().map(|(stack, _)| stack);
        let whole = chosen.filter(|stack| stack.is_whole());
        whole.or(self.stack.as_ref()).or(chosen)
    }

    pub fn site(&self) -> Site {
        Site {
            kind: self.reason.kind,
            stack: self.best_stack().cloned(),
        }
    }

    /// The nanoseconds at the wait's end that may have been a wait for a CPU.
    pub fn room_for_ready(&self) -> u64 {
        self.to.saturating_sub(self.from.max(self.blocked_until))
    }

    /// Tells of the time from `from` until `to`. It is blocked time unless it is known to be ready.
    pub fn spend(&mut self, spent: &mut Spent) {
        let named = self.opening.as_ref().and_then(Opening::name);
        self.reason.file = self.reason.file.take().or(named.cloned());
        let is_estimated = self.stack.is_none()
            && self.had_chance
            && self.from == self.began
            && self.to - self.began < TOO_LONG_TO_ESTIMATE;
        let place = match is_estimated {
            true => Place::Estimated,
            false => (self.best_stack().or(self.native_stack.as_deref()).cloned())
                .map_or(Place::Unknown, Place::Stack),
        };
        let stretch = |state, times, cause: Cause| Stretch {
            state,
            place: place.clone(),
            // What was learnt of a wait by chance goes only with its estimate.
            cause: match is_estimated {
                true => Cause {
                    reason: Reason::default(),
                    ..cause
                },
                false => cause,
            },
            times,
            cpu: self.cpu,
        };
        let woken = (self.ready_since).map_or(self.to, |since| since.clamp(self.from, self.to));
        let mut add = |state, times: Range<u64>, cause: Cause| {
            if let Some((stack, chance)) = self.chosen.as_ref().filter(|_| is_estimated) {
                let length = u128::from(times.end - times.start);
                let length = match *chance {
                    Chance::OneIn(period) => Some(length * u128::from(period)),
                    Chance::Looks(sum) => (state == State::Blocked)
                        .then(|| length * u128::from(sum) / u128::from(woken - self.from)),
                };
                spent.estimates.extend(length.map(|length| Estimate {
                    state,
                    stack: stack.clone(),
                    cause: cause.clone(),
                    time: times.start,
                    cpu: self.cpu,
                    length: length as u64,
                    // A look counts only if the wait outlasts it.
                    is_partial: matches!(chance, Chance::Looks(_)),
                }));
            }
            spent.stretches.push(stretch(state, times, cause));
        };
        self.divide(self.from..woken, |times, cause| {
            add(State::Blocked, times, cause)
        });
        if woken < self.to {
            add(State::Ready, woken..self.to, Cause::default());
        }
        if self.ending.is_some() {
            self.divide(self.unblamed..self.from, |times, cause| {
                (spent.blamed_late).push(stretch(State::Blocked, times, cause));
            });
            self.unblamed = self.to;
        }
        self.from = self.to;
    }

    /// Divides `times`, in which the thread was blocked, by their causes.
    fn divide(&self, times: Range<u64>, mut take: impl FnMut(Range<u64>, Cause)) {
        let cause = |culprit| Cause {
            reason: self.reason.clone(),
            culprit,
        };
        match &self.ending {
            Some(ending) => ending.divide(times, |part, by| take(part, cause(Some(by.clone())))),
            None if times.is_empty() => {}
            None => take(times, cause(None)),
        }
    }
}
