//! Wall-clock time: each thread's clock ticks at a steady interval, whether it runs or not.
//!
//! Switch records say when a thread ran and when it waited, and wake-ups from when it was ready.
//! A stack is either known to be that of one wait, or it was chosen by chance and stands for as
//! much time as that chance implies. No stack goes to a wait for being like another or near one.

mod blame;
mod held_stack;
mod inspection;
mod ledger;
mod ready_total;
mod reason;
mod spent;
mod thread;
mod timeout;
mod wait;

use std::collections::HashSet;
use std::ops::Range;

use profile::{EventId, Unit, WaitKind};

pub(crate) use self::blame::{Culprit, Ending};
pub(crate) use self::held_stack::HeldStack;
use self::inspection::Rota;
pub use self::inspection::{Inspection, Inspections};
pub(crate) use self::ledger::{Labelled, Ledger};
pub(crate) use self::reason::KernelSite;
use self::reason::Lookups;
pub use self::reason::{Reason, WaitReader};
pub(crate) use self::spent::{Cause, Place, Spending, Spent, Stretch};
use self::thread::{Evidence, ThreadClock};
use self::wait::{SwitchSample, TOO_LONG_TO_ESTIMATE};
use crate::HashMap;
use crate::change::{BlockedAt, Change, ThreadId, WakingBy};
use crate::config::Config;
use crate::counter::Opening;
use crate::sample::{Mode, Sample};

/// The two records of one switch are at most so many nanoseconds apart.
const SWITCH_TAKES: u64 = 50_000;

/// How busy the scheduler has been so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The waits that have ended, and were short enough to be estimated from a part of them.
    pub short_waits: u64,
    /// The nanoseconds of such waits of which nothing told how much was a wait for a CPU.
    pub undivided: u64,
    pub forks: u64,
    /// The switches that samples have stood for, including those of threads without clocks.
    pub sampled_switches: u64,
    /// The wake-ups of threads without clocks.
    pub other_wake_ups: u64,
    /// The wake-ups that threads with clocks have made.
    pub own_wakings: u64,
}

#[derive(Debug)]
pub(crate) struct ThreadClocks {
    /// The event whose counts are the ticks.
    pub event: EventId,
    /// The nanoseconds between two ticks.
    pub interval: u64,
    pub ledger: Ledger,
    pub lookups: Lookups,
    pub traffic: Traffic,
    /// When the clocks run. Each bound is `u64::MAX` while it is unknown.
    pub span: Range<u64>,
    threads: HashMap<u32, ThreadClock>,
    attached: Option<HashSet<u32>>,
    /// The threads of other processes than the attached ones, which may have inherited the events.
    unconfirmed: HashMap<u32, ThreadClock>,
    evidence: Evidence,
    /// For each CPU, the time and the thread of the last preemption.
    preempted: HashMap<u32, (u64, u32)>,
    rota: Rota,
}

impl ThreadClocks {
    /// The clocks for the event that measures wall time, if there is one.
    pub fn new(config: &Config, reader: Option<Box<dyn WaitReader>>) -> Option<Self> {
        let index = (config.events.iter()).position(|e| e.unit == Unit::WallTime)?;
        Some(Self {
            event: EventId(index as u32),
            interval: config.events[index].count.max(1),
            ledger: Ledger::default(),
            lookups: Lookups::new(reader),
            traffic: Traffic::default(),
            span: u64::MAX..u64::MAX,
            threads: HashMap::default(),
            attached: (config.attached.clone()).map(HashSet::from_iter),
            unconfirmed: HashMap::default(),
            evidence: Evidence {
                marks_preemptions: config.kernel.marks_preemptions(),
                has_wake_ups: false,
                samples_kernel: false,
            },
            preempted: HashMap::default(),
            rota: Rota::default(),
        })
    }

    pub fn follows(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    pub fn process_of(&self, tid: u32) -> Option<u32> {
        Some(self.threads.get(&tid)?.pid)
    }

    pub fn count_waking(&mut self, by: WakingBy) {
        let is_own = matches!(by, WakingBy::Thread(waker) if self.follows(waker.tid));
        self.traffic.own_wakings += u64::from(is_own);
    }

    /// The wait of the thread `tid` is coming to its `ending`.
    pub fn waking(&mut self, time: u64, tid: u32, mut ending: Ending) {
        if let Some((site, began)) = self.threads.get(&tid).and_then(ThreadClock::waits_at)
            && let Some(waker) = ending.kin().and_then(|kin| self.threads.get(&kin))
        {
            ending.follow(&waker.past, &site, began);
        }
        if let Some(clock) = self.threads.get_mut(&tid) {
            clock.end_wait(time, ending);
        }
    }

    /// Starts the clocks of the threads that `change` makes known, or moves the clock of `thread`.
    #[inline]
    pub fn apply(&mut self, time: u64, thread: ThreadId, change: &Change) {
        let (ThreadId { pid, tid }, evidence) = (thread, self.evidence);
        match (change, self.threads.get_mut(&tid)) {
            (&Change::SwitchedIn { cpu }, Some(clock)) => {
                let Some(wait) = clock.wait() else {
                    return;
                };
                let was_woken = !wait.is_ready_throughout();
                let is_short = wait.had_chance && time < wait.began + TOO_LONG_TO_ESTIMATE;
                self.traffic.short_waits += u64::from(is_short);
                clock.switch_in(time, cpu, evidence);
                if was_woken && !evidence.samples_kernel {
                    self.note_woken_on(cpu, time);
                }
            }
            (&Change::SwitchedOut { cpu, is_preempted }, Some(clock)) => {
                clock.switch_out(time, cpu, is_preempted);
                self.evidence.marks_preemptions |= is_preempted;
                if is_preempted && !evidence.samples_kernel {
                    self.preempted.insert(cpu, (time, tid));
                }
            }
            (Change::SwitchedIn { .. } | Change::SwitchedOut { .. }, None) => {
                if let Some(clock) = self.unconfirmed.remove(&tid) {
                    self.threads.insert(tid, clock);
                    self.apply(time, thread, change);
                }
            }
            (Change::Woken, clock) => {
                self.evidence.has_wake_ups = true;
                match clock {
                    Some(clock) => clock.wake(time),
                    None => self.traffic.other_wake_ups += 1,
                }
            }
            (&Change::ReadyTotal(total), Some(clock)) => clock.take_ready_total(time, total),
            (&Change::SeenRunnable { since }, Some(clock)) => clock.seen_runnable(since, evidence),
            (Change::Fork { .. }, _) => {
                self.traffic.forks += 1;
                self.threads.insert(tid, ThreadClock::born(pid, time));
            }
            // Another thread may have made the call, and taken over this one's id.
            (Change::Exec { .. }, Some(clock)) => clock.switch_in(time, 0, evidence),
            // At the time 0 a command is only announced.
            (Change::Exec { .. }, None) if time != 0 => {
                self.threads.insert(tid, ThreadClock::running(pid, time));
            }
            (Change::Running { threads, .. }, _) => {
                let is_attached = self.attached.as_ref().is_none_or(|all| all.contains(&pid));
                for &tid in threads {
                    let clocks = match is_attached || self.follows(tid) {
                        true => &mut self.threads,
                        false => &mut self.unconfirmed,
                    };
                    (clocks.entry(tid)).or_insert_with(|| ThreadClock::found(pid, time));
                }
            }
            _ => {}
        }
    }

    /// A thread that was woken has got `cpu`. The thread that it preempted may have been its waker.
    fn note_woken_on(&mut self, cpu: u32, time: u64) {
        if let Some((then, tid)) = self.preempted.remove(&cpu)
            && time <= then + SWITCH_TAKES
            && let Some(wait) = self.threads.get_mut(&tid).and_then(ThreadClock::wait)
        {
            wait.is_interruption = false;
        }
    }

    /// Gives the `stack` of `sample` to its thread's clock. Only a switch has a `kind` and an `opening`.
    pub fn sample(
        &mut self,
        sample: &Sample<'_>,
        stack: HeldStack,
        kind: Option<WaitKind>,
        opening: Option<Opening>,
    ) {
        let switch_period = sample.role.switch_period();
        self.evidence.samples_kernel |= switch_period.is_some() || sample.mode == Mode::Kernel;
        let Some(clock) = self.threads.get_mut(&sample.tid) else {
            return;
        };
        match switch_period {
            Some(period) => clock.switch_sample(
                sample.time,
                SwitchSample {
                    stack,
                    period,
                    kind,
                    opening,
                    lacks_language: false,
                },
            ),
            None => {
                let period = sample.period.map_or(self.interval, u64::from);
                clock.timer_sample((sample.time, sample.cpu), stack, period, self.evidence);
            }
        }
    }

    /// Leaves the wait that the thread `tid` is about to begin to the looks.
    pub fn leave_to_looks(&mut self, tid: u32) {
        let clock = self.threads.get_mut(&tid);
        if let Some(sample) = clock.and_then(|clock| clock.switch_sample.as_mut()) {
            sample.lacks_language = true;
        }
    }

    /// Takes the `stack` of a look that ended at `time`, and found the thread `tid` blocked.
    pub fn seen_blocked(&mut self, time: u64, tid: u32, at: &BlockedAt, stack: HeldStack) {
        if let Some(clock) = self.threads.get_mut(&tid) {
            clock.seen_blocked(time, at, stack);
        }
    }

    /// The threads that are worth reading at `time`, among those that `is_wanted`.
    pub fn inspections(
        &mut self,
        time: u64,
        is_wanted: impl FnMut(ThreadId) -> bool,
    ) -> Inspections {
        let clocks = self.threads.iter_mut();
        let clocks = clocks.map(|(&tid, clock)| (ThreadId::new(clock.pid, tid), clock));
        self.rota.choose(time, clocks, is_wanted)
    }

    /// The ids of the threads whose clocks run.
    pub fn threads(&self) -> Vec<u32> {
        let mut threads = Vec::from_iter(self.threads.keys().copied());
        threads.sort_unstable();
        threads
    }

    /// After the last checkpoint there is no later time to leave anything for.
    pub fn spending_at_checkpoint(&self, time: u64) -> Spending {
        match time >= self.span.end {
            true => Spending::All,
            false => Spending::Known,
        }
    }

    /// Takes the time up to `time` from the clock of the thread `tid`, if it has one.
    pub fn spend(&mut self, tid: u32, time: u64, spending: Spending) -> Option<(ThreadId, Spent)> {
        let clock = self.threads.get_mut(&tid)?;
        let mut spent = clock.spend(self.span.start, time.min(self.span.end), spending);
        self.traffic.undivided += spent.undivided;
        spent.confine_to(&self.span);
        Some((ThreadId::new(clock.pid, tid), spent))
    }

    pub fn remove(&mut self, tid: u32) {
        self.threads.remove(&tid);
        self.unconfirmed.remove(&tid);
    }
}
