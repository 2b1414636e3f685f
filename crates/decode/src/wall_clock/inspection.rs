//! Chooses the threads that are worth reading from `/proc`, for what no record tells.

use super::thread::ThreadClock;
use crate::change::ThreadId;

/// A wait of so many nanoseconds is likely to last until it can be looked at.
const LONG_WAIT: u64 = 10_000_000;
/// A thread's time as ready is read at most this often.
const READY_INTERVAL: u64 = 40_000_000;
const MOST_READY_TOTALS_IN_A_ROUND: usize = 32;
/// On average, one long wait is looked at in so many nanoseconds, which bounds the cost.
const LOOK_INTERVAL: u64 = 500_000;
/// The most looks that can be saved up, for when many threads block at once.
const MOST_SAVED_LOOKS: u64 = 8192;
/// A thread that has blocked and resumed within so many nanoseconds is likely to do so again.
const RESTLESS_FOR: u64 = 200_000_000;

/// What to read of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inspection {
    pub thread: ThreadId,
    pub wants_stack: bool,
    pub wants_ready_total: bool,
}

/// What `/proc` can add to the records just now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspections {
    /// The most urgent first.
    pub due: Vec<Inspection>,
    /// The threads that keep blocking and resuming. Looks at random moments can find them in waits
    /// that are too short to be asked about.
    pub restless: Vec<ThreadId>,
}

#[derive(Debug, Default)]
pub(super) struct Rota {
    /// The looks so far are paid for by the time up to this one.
    paid_until: u64,
}

impl Rota {
    /// Chooses among the `clocks` at `time`, and marks the chosen ones.
    pub fn choose<'a>(
        &mut self,
        time: u64,
        clocks: impl Iterator<Item = (ThreadId, &'a mut ThreadClock)>,
        mut is_wanted: impl FnMut(ThreadId) -> bool,
    ) -> Inspections {
        let mut chosen = Inspections::default();
        let (mut waiting, mut undivided) = (Vec::new(), Vec::new());
        for (thread, clock) in clocks {
            if time < clock.resumed + RESTLESS_FOR {
                chosen.restless.push(thread);
            }
            let is_long = |&began: &u64| clock.is_assumed || began + LONG_WAIT < time;
            match clock.is_worth_a_look_since().filter(is_long) {
                Some(began) if is_wanted(thread) => waiting.push((began, thread, clock)),
                None if wants_ready_total(clock, time) && is_wanted(thread) => {
                    undivided.push((thread, clock));
                }
                _ => {}
            }
        }
        let saved_since = time.saturating_sub(MOST_SAVED_LOOKS * LOOK_INTERVAL);
        self.paid_until = self.paid_until.max(saved_since);
        waiting.sort_unstable_by_key(|&(began, thread, _)| (began, thread.tid));
        for (_, thread, clock) in waiting {
            if !clock.is_assumed {
                if self.paid_until > time {
                    continue;
                }
                self.paid_until += LOOK_INTERVAL;
            }
            chosen.due.push(ask(thread, clock, time, true));
        }
        undivided.sort_unstable_by_key(|(thread, clock)| (clock.asked_ready, thread.tid));
        let undivided = undivided.into_iter().take(MOST_READY_TOTALS_IN_A_ROUND);
        (chosen.due).extend(undivided.map(|(thread, clock)| ask(thread, clock, time, false)));
        chosen
    }
}

fn wants_ready_total(clock: &ThreadClock, time: u64) -> bool {
    clock.asked_ready + READY_INTERVAL < time && clock.needs_ready_total()
}

fn ask(thread: ThreadId, clock: &mut ThreadClock, time: u64, wants_stack: bool) -> Inspection {
    // The first reading of a thread that was there before only gives the total to start from.
    let wants_ready_total = clock.is_assumed || wants_ready_total(clock, time);
    clock.is_inspected |= wants_stack;
    if wants_ready_total {
        clock.asked_ready = time;
    }
    Inspection {
        thread,
        wants_stack,
        wants_ready_total,
    }
}
