//! Wall-clock time: each thread's clock ticks at a steady interval, whether it runs or not.
//!
//! Switch records say when a thread ran and when it waited. The timer's samples divide the
//! running, and samples at switches and looks through `/proc` divide the waiting.

mod held_stack;
mod inspection;
mod thread;
mod waits;

use std::ops::Range;

use profile::{Event, EventId, State, Unit};

pub(crate) use self::held_stack::HeldStack;
use self::inspection::Candidate;
pub use self::inspection::{Inspection, WaitsToInspect};
use self::thread::{SwitchSample, ThreadClock};
use crate::HashMap;
use crate::change::{Change, ThreadId};
use crate::sample::{Role, Sample};
use crate::weight::first_remainder;

/// How much of a thread's time so far is turned into ticks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Spending {
    /// Time that may yet get a stack or another state is left for later.
    Known,
    All,
}

/// A run of ticks of one thread's clock, each an interval after the one before.
#[derive(Debug)]
pub(crate) struct Ticks {
    pub state: State,
    pub stack: Option<HeldStack>,
    pub cpu: u32,
    pub first: u64,
    pub count: u64,
}

/// The ticks that have been taken from one thread's clock.
#[derive(Debug)]
pub(crate) struct ThreadTicks {
    pub thread: ThreadId,
    pub ticks: Vec<Ticks>,
}

#[derive(Debug)]
struct Thread {
    clock: ThreadClock,
    /// For each state, the time since its last tick.
    remainders: [u64; State::ALL.len()],
}

#[derive(Debug)]
pub(crate) struct ThreadClocks {
    /// The event whose counts are the ticks.
    pub event: EventId,
    /// The nanoseconds between two ticks.
    pub interval: u64,
    /// The clocks run from `start` until `end`.
    start: u64,
    end: u64,
    threads: HashMap<u32, Thread>,
    threads_seen: u64,
}

impl ThreadClocks {
    /// The clocks for the event that measures wall time, if there is one among `events`.
    pub fn for_one_of(events: &[Event]) -> Option<Self> {
        let index = events.iter().position(|e| e.unit == Unit::WallTime)?;
        Some(Self {
            event: EventId(index as u32),
            interval: events[index].count.max(1),
            start: u64::MAX,
            end: u64::MAX,
            threads: HashMap::default(),
            threads_seen: 0,
        })
    }

    pub fn set_span(&mut self, span: Range<u64>) {
        self.end = span.end;
        if std::mem::replace(&mut self.start, span.start) != span.start {
            (self.threads.values_mut()).for_each(|thread| thread.clock.begin_at(span.start));
        }
    }

    fn add(&mut self, tid: u32, mut clock: ThreadClock) {
        if self.start != u64::MAX {
            clock.begin_at(self.start);
        }
        self.threads_seen += 1;
        let remainders = [first_remainder(self.threads_seen, self.interval); _];
        self.threads.insert(tid, Thread { clock, remainders });
    }

    fn clock(&mut self, tid: u32) -> Option<&mut ThreadClock> {
        self.threads.get_mut(&tid).map(|thread| &mut thread.clock)
    }

    pub fn follows(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    /// Starts the clocks of the threads that `change` makes known, or moves the clock of `thread`.
    #[inline]
    pub fn apply(&mut self, time: u64, thread: ThreadId, change: &Change) {
        let ThreadId { pid, tid } = thread;
        match (change, self.clock(tid)) {
            (&Change::SwitchedIn { cpu }, Some(clock)) => clock.switch_in(time, cpu),
            (&Change::SwitchedOut { cpu, is_preempted }, Some(clock)) => {
                clock.switch_out(time, cpu, is_preempted);
            }
            (&Change::ReadyTotal(total), Some(clock)) => clock.ready_total(time, total),
            (Change::SeenRunnable, Some(clock)) => clock.seen_runnable(),
            (Change::Fork { .. }, _) => self.add(tid, ThreadClock::born(pid, time)),
            (Change::Exec { .. }, Some(clock)) => {
                // Another thread may have made the call, and taken over this one's id.
                clock.switch_in(time, 0);
                clock.forget_stacks();
            }
            // At the time 0 a command is only announced.
            (Change::Exec { .. }, None) if time != 0 => {
                self.add(tid, ThreadClock::running(pid, time));
            }
            (Change::Running { threads, .. }, _) => {
                for &tid in threads {
                    if !self.follows(tid) {
                        self.add(tid, ThreadClock::found(pid, time));
                    }
                }
            }
            _ => {}
        }
    }

    /// Gives the `stack` of `sample` to its thread's clock.
    pub fn sample(&mut self, sample: &Sample<'_>, stack: HeldStack) {
        let period = sample.period.map_or(self.interval, u64::from);
        let Some(clock) = self.clock(sample.tid) else {
            return;
        };
        if sample.role.samples_switches() {
            let is_typical = sample.role == Role::SomeSwitches;
            clock.switch_sample(sample.time, SwitchSample { stack, is_typical });
        } else {
            clock.timer_sample(sample.time, sample.cpu, stack, period);
        }
    }

    pub fn seen_blocked(&mut self, tid: u32, times: Range<u64>, stack: HeldStack) {
        if let Some(clock) = self.clock(tid) {
            clock.seen_blocked(times, stack);
        }
    }

    /// The threads that are worth reading at `time`, among those that `is_wanted`.
    pub fn inspections(
        &mut self,
        time: u64,
        waits: WaitsToInspect,
        mut is_wanted: impl FnMut(ThreadId) -> bool,
    ) -> Vec<Inspection> {
        let candidates = (self.threads.iter())
            .filter_map(|(&tid, thread)| Candidate::of(tid, &thread.clock, time, waits))
            .filter(|candidate| is_wanted(candidate.thread()));
        let chosen = inspection::choose(candidates.collect());
        for inspection in &chosen {
            if let Some(clock) = self.clock(inspection.thread.tid) {
                clock.asked_ready = time;
                clock.is_inspected |= inspection.wants_stack;
            }
        }
        chosen
    }

    /// The ids of the threads whose clocks run.
    pub fn threads(&self) -> Vec<u32> {
        self.threads.keys().copied().collect()
    }

    /// After the last checkpoint there is no later time to leave anything for.
    pub fn spending_at_checkpoint(&self, time: u64) -> Spending {
        match time >= self.end {
            true => Spending::All,
            false => Spending::Known,
        }
    }

    /// Takes the ticks up to `time` from the clock of the thread `tid`, if it has one.
    pub fn take_ticks(&mut self, tid: u32, time: u64, spending: Spending) -> Option<ThreadTicks> {
        let Thread { clock, remainders } = self.threads.get_mut(&tid)?;
        match spending {
            Spending::All => clock.spend_all(time.min(self.end)),
            Spending::Known => clock.spend_known(time.min(self.end), self.interval),
        }
        let ticks = std::mem::take(&mut clock.spent).into_iter();
        let ticks = ticks.filter_map(|spent| {
            let start = spent.times.start.max(self.start);
            let length = spent.times.end.min(self.end).checked_sub(start)?;
            let remainder = &mut remainders[spent.state as usize];
            let (first, sum) = (
                start + (self.interval - *remainder - 1),
                *remainder + length,
            );
            *remainder = sum % self.interval;
            (sum >= self.interval).then(|| Ticks {
                state: spent.state,
                stack: spent.stack,
                cpu: spent.cpu,
                first,
                count: sum / self.interval,
            })
        });
        Some(ThreadTicks {
            thread: ThreadId::new(clock.pid, tid),
            ticks: ticks.collect(),
        })
    }

    pub fn remove(&mut self, tid: u32) {
        self.threads.remove(&tid);
    }
}
