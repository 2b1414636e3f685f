//! Wall-clock time: each thread's clock ticks once a period, whether it runs or not.
//!
//! Switch records say when a thread ran and when it waited. The timer's samples divide the
//! running, and samples at switches and looks through `/proc` divide the waiting.

mod held_stack;
mod inspection;
mod thread;
mod waits;

use std::ops::Range;

use profile::State;

pub(crate) use self::held_stack::{HeldFrame, HeldStack};
pub use self::inspection::{BlockedAt, Inspection};
use self::thread::ThreadClock;
use crate::weight::first_remainder;
use crate::{Change, HashMap, SampleRecord, ThreadChange};

/// In a wall-clock recording the timer is event 0. This one samples every switch.
pub const EVERY_SWITCH: usize = 1;
/// The event that samples one switch in several.
pub const SOME_SWITCHES: usize = 2;

/// A wait of so many nanoseconds is likely to last until it can be looked at.
const LONG_WAIT: u64 = 10_000_000;
/// The time as ready is read at most this often for each thread.
const READY_INTERVAL: u64 = 40_000_000;
/// The most readings in one round: of long waits, of other waits, and of the time as ready.
const MOST_READINGS: [usize; 3] = [16, 2, 32];

/// A run of ticks of one thread's clock, each a period after the one before.
#[derive(Debug)]
pub(crate) struct Ticks {
    pub state: State,
    pub stack: Option<HeldStack>,
    pub cpu: u32,
    pub first: u64,
    pub count: u64,
}

#[derive(Debug)]
struct Thread {
    clock: ThreadClock,
    /// For each state, the time since its last tick.
    remainders: [u64; 3],
}

#[derive(Debug)]
pub(crate) struct WallClock {
    /// The nanoseconds between two ticks, and between two samples of the timer.
    pub tick: u64,
    period: u64,
    /// The clocks run from this time, and until that.
    start: u64,
    pub end: u64,
    threads: HashMap<u32, Thread>,
    threads_seen: u64,
}

impl WallClock {
    pub fn new(tick: u64, period: u64) -> Self {
        Self {
            tick: tick.max(1),
            period,
            start: u64::MAX,
            end: u64::MAX,
            threads: HashMap::default(),
            threads_seen: 0,
        }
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
        let remainders = [first_remainder(self.threads_seen, self.tick); 3];
        self.threads.insert(tid, Thread { clock, remainders });
    }

    fn clock(&mut self, tid: u32) -> Option<&mut ThreadClock> {
        self.threads.get_mut(&tid).map(|thread| &mut thread.clock)
    }

    pub fn follows(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    /// Starts the clocks of the threads that `change` makes known.
    pub fn apply(&mut self, time: u64, change: &Change) {
        match *change {
            // The idle task has this id, and so has every task outside our pid namespace.
            Change::Fork { tid: 0, .. } | Change::Exec { pid: 0 } => {}
            Change::Fork { pid, tid, .. } => self.add(tid, ThreadClock::born(pid, time)),
            Change::Exec { pid } => match self.clock(pid) {
                Some(clock) => {
                    // Another thread may have made the call, and taken over this one's id.
                    clock.switch_in(time, 0);
                    clock.forget_stacks();
                }
                // At time 0 a command is only announced.
                None if time == 0 => {}
                None => self.add(pid, ThreadClock::running(pid, time)),
            },
            Change::Running {
                pid, ref threads, ..
            } => {
                for &tid in threads {
                    if !self.follows(tid) {
                        self.add(tid, ThreadClock::found(pid, time));
                    }
                }
            }
            _ => {}
        }
    }

    #[inline]
    pub fn thread_change(&mut self, time: u64, tid: u32, change: &ThreadChange) {
        let Some(clock) = self.clock(tid) else {
            return;
        };
        match *change {
            ThreadChange::SwitchedIn { cpu } => clock.switch_in(time, cpu),
            ThreadChange::SwitchedOut { cpu, is_preempted } => {
                clock.switch_out(time, cpu, is_preempted);
            }
            ThreadChange::ReadyTotal(total) => clock.ready_total(time, total),
            ThreadChange::SeenRunnable => clock.seen_runnable(),
            _ => {}
        }
    }

    pub fn sample(&mut self, event: usize, sample: &SampleRecord<'_>, stack: HeldStack) {
        let period = self.period;
        if let Some(clock) = self.clock(sample.tid) {
            match event {
                0 => clock.timer_sample(sample.time, sample.cpu, stack, period),
                _ => clock.switch_sample(sample.time, stack, event == SOME_SWITCHES),
            }
        }
    }

    pub fn seen_blocked(&mut self, tid: u32, times: Range<u64>, stack: HeldStack) {
        if let Some(clock) = self.clock(tid) {
            clock.seen_blocked(times, stack);
        }
    }

    /// The threads that are worth reading at `time`, among those that `is_wanted`. Short waits are
    /// worth a try only if switches are not sampled.
    pub fn inspections(
        &mut self,
        time: u64,
        tries_short_waits: bool,
        mut is_wanted: impl FnMut(u32, u32) -> bool,
    ) -> Vec<Inspection> {
        let [mut found, mut long, mut short, mut ready] = [const { Vec::new() }; 4];
        for (&tid, Thread { clock, .. }) in &self.threads {
            let (queue, rank) = match clock.waits_without_stack() {
                Some(0) => (&mut found, 0),
                Some(began) if began + LONG_WAIT < time => (&mut long, began),
                Some(_) if tries_short_waits => (&mut short, clock.asked_ready),
                _ if clock.needs_ready_total() && clock.asked_ready + READY_INTERVAL < time => {
                    (&mut ready, clock.asked_ready)
                }
                _ => continue,
            };
            queue.extend(is_wanted(clock.pid, tid).then_some((rank, tid)));
        }
        for (queue, most) in [&mut long, &mut short, &mut ready]
            .into_iter()
            .zip(MOST_READINGS)
        {
            queue.sort_unstable();
            queue.truncate(most);
        }
        let stacks = found.into_iter().chain(long).chain(short);
        let all = (stacks.map(|(_, tid)| (tid, true))).chain(ready.iter().map(|r| (r.1, false)));
        let inspection = |(tid, wants_stack)| {
            let clock = self.clock(tid)?;
            clock.asked_ready = time;
            clock.is_inspected |= wants_stack;
            Some(Inspection {
                pid: clock.pid,
                tid,
                wants_stack,
            })
        };
        all.filter_map(inspection).collect()
    }

    /// The ids of the threads whose clocks run.
    pub fn threads(&self) -> Vec<u32> {
        self.threads.keys().copied().collect()
    }

    /// The process of the thread `tid`, and its ticks up to `time`. Unless it is to be `complete`,
    /// what may yet get a stack or another state is left for later.
    pub fn ticks(&mut self, tid: u32, time: u64, complete: bool) -> Option<(u32, Vec<Ticks>)> {
        let Thread { clock, remainders } = self.threads.get_mut(&tid)?;
        match complete {
            true => clock.spend_all(time.min(self.end)),
            false => clock.spend_known(time.min(self.end), self.period),
        }
        let ticks = std::mem::take(&mut clock.spent).into_iter();
        let ticks = ticks.filter_map(|spent| {
            let start = spent.times.start.max(self.start);
            let length = spent.times.end.min(self.end).checked_sub(start)?;
            let remainder = &mut remainders[spent.state as usize];
            let (first, sum) = (start + (self.tick - *remainder - 1), *remainder + length);
            *remainder = sum % self.tick;
            (sum >= self.tick).then(|| Ticks {
                state: spent.state,
                stack: spent.stack,
                cpu: spent.cpu,
                first,
                count: sum / self.tick,
            })
        });
        Some((clock.pid, ticks.collect()))
    }

    pub fn remove(&mut self, tid: u32) {
        self.threads.remove(&tid);
    }
}
