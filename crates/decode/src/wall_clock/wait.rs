//! One wait of a thread, from the switch that took its CPU to the one that gave it a CPU again.

use profile::State;

use super::held_stack::HeldStack;
use super::spent::{Estimate, Place, Spent};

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
            had_chance: false,
            is_interruption: false,
        }
    }

    pub fn is_ready_throughout(&self) -> bool {
        self.ready_since == Some(self.began)
    }

    /// Takes the sample of the wait's switch, which was one in `period`.
    pub fn was_sampled_in(&mut self, stack: HeldStack, period: u64) {
        match period {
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

    /// The nanoseconds at the wait's end that may have been a wait for a CPU.
    pub fn room_for_ready(&self) -> u64 {
        self.to.saturating_sub(self.from.max(self.blocked_until))
    }

    /// Tells of the time from `from` until `to`. It is blocked time unless it is known to be ready.
    pub fn spend(&self, spent: &mut Spent) {
        let is_estimated = self.stack.is_none()
            && self.had_chance
            && self.from == self.began
            && self.to - self.began < TOO_LONG_TO_ESTIMATE;
        let woken = (self.ready_since).map_or(self.to, |since| since.clamp(self.from, self.to));
        for (state, times) in [
            (State::Blocked, self.from..woken),
            (State::Ready, woken..self.to),
        ] {
            if times.is_empty() {
                continue;
            }
            let place = match is_estimated {
                true => Place::Estimated,
                false => (self.best_stack().cloned()).map_or(Place::Unknown, Place::Stack),
            };
            if let Some((stack, chance)) = self.chosen.as_ref().filter(|_| is_estimated) {
                let length = match *chance {
                    Chance::OneIn(period) => Some((times.end - times.start) * period),
                    Chance::Looks(sum) => (state == State::Blocked).then_some(sum),
                };
                spent.estimates.extend(length.map(|length| Estimate {
                    state,
                    stack: stack.clone(),
                    time: times.start,
                    cpu: self.cpu,
                    length,
                    // A look counts only if the wait outlasts it.
                    is_partial: matches!(chance, Chance::Looks(_)),
                }));
            }
            spent.add(state, place, times, self.cpu);
        }
    }
}
