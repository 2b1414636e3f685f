//! One thread's time, divided into running and waiting by its switch records.
//!
//! The records give the times, and stacks only divide them. A record may come twice, or be lost.

use std::ops::Range;

use profile::State;

use super::held_stack::HeldStack;
use super::waits::{Wait, Waits};

/// The last nanoseconds of a wait under way are not counted yet, as they may be a wait for a CPU.
const UNDECIDED: u64 = 250_000_000;
/// For so long, a wait is kept in the hope of a stack and of its time as ready.
const PATIENCE: u64 = 1_000_000_000;
/// A thread has a timer on each CPU, and so several periods that have begun and are not sampled.
const UNFINISHED_PERIODS: u64 = 8;

/// Time that is ready to be counted.
#[derive(Debug)]
pub(super) struct Spent {
    pub state: State,
    pub stack: Option<HeldStack>,
    pub times: Range<u64>,
    pub cpu: u32,
}

/// The stack in which a thread left its CPU.
#[derive(Debug)]
pub(super) struct SwitchSample {
    pub stack: HeldStack,
    /// Whether the switch was sampled at random, so that its stack can stand for other waits.
    pub is_typical: bool,
}

#[derive(Debug)]
enum Activity {
    Running { since: u64, cpu: u32 },
    Waiting(Wait),
}

#[derive(Debug)]
pub(super) struct ThreadClock {
    pub pid: u32,
    activity: Activity,
    /// Whether the thread was there before the recording, and is taken to wait until a record tells.
    pub is_assumed: bool,
    /// Whether the present wait has been looked at through `/proc`.
    pub is_inspected: bool,
    /// When the kernel's total of the thread's waits for a CPU was last asked for.
    pub asked_ready: u64,
    /// The time that the thread has run and that no sample has stood for yet.
    unsampled: u64,
    /// Where the timer last found the thread.
    running_stack: Option<HeldStack>,
    /// The sample of a switch comes just before the record of that switch, and waits for it here.
    switch_sample: Option<SwitchSample>,
    waits: Waits,
    pub spent: Vec<Spent>,
}

impl ThreadClock {
    /// A thread that was forked at `time`, and waits for its first CPU.
    pub fn born(pid: u32, time: u64) -> Self {
        let wait = Wait {
            is_preempted: true,
            ..Wait::new(time, 0)
        };
        let mut clock = Self::with(pid, Activity::Waiting(wait));
        clock.waits.ready_total = Some(0);
        clock
    }

    /// A thread that was there at `time`, doing nobody knows what.
    pub fn found(pid: u32, time: u64) -> Self {
        Self {
            is_assumed: true,
            ..Self::with(pid, Activity::Waiting(Wait::new(time, 0)))
        }
    }

    pub fn running(pid: u32, since: u64) -> Self {
        Self::with(pid, Activity::Running { since, cpu: 0 })
    }

    fn with(pid: u32, activity: Activity) -> Self {
        Self {
            pid,
            activity,
            is_assumed: false,
            is_inspected: false,
            asked_ready: 0,
            unsampled: 0,
            running_stack: None,
            switch_sample: None,
            waits: Waits::default(),
            spent: Vec::new(),
        }
    }

    pub fn switch_in(&mut self, time: u64, cpu: u32) {
        (self.is_assumed, self.switch_sample) = (false, None);
        if let Activity::Waiting(wait) = &mut self.activity {
            wait.to = time.max(wait.from);
            let since = wait.to;
            self.waits.push(wait.clone());
            self.activity = Activity::Running { since, cpu };
        }
    }

    pub fn switch_out(&mut self, time: u64, cpu: u32, is_preempted: bool) {
        if self.is_assumed {
            self.was_running(cpu);
        }
        if let Some(time) = self.run_until(time) {
            let mut wait = Wait::new(time, cpu);
            wait.is_preempted = is_preempted;
            if let Some(SwitchSample { stack, is_typical }) = self.switch_sample.take() {
                (wait.stack, wait.is_typical) = (Some(stack), is_typical);
            }
            (self.activity, self.is_inspected) = (Activity::Waiting(wait), false);
        }
    }

    /// Both events that sample switches may sample the same one.
    pub fn switch_sample(&mut self, time: u64, mut sample: SwitchSample) {
        match &mut self.activity {
            // On a coarse clock the record has the same time, and is taken first.
            Activity::Waiting(wait) if wait.began == time => {
                wait.stack = Some(sample.stack);
                wait.is_typical |= sample.is_typical;
            }
            _ => {
                sample.is_typical |= (self.switch_sample.as_ref()).is_some_and(|s| s.is_typical);
                self.switch_sample = Some(sample);
            }
        }
    }

    /// The sample stands for one `period` of the time that the thread has run.
    pub fn timer_sample(&mut self, time: u64, cpu: u32, stack: HeldStack, period: u64) {
        if self.is_assumed {
            self.was_running(cpu);
        } else if matches!(&self.activity, Activity::Waiting(wait) if wait.began < time) {
            self.switch_in(time, cpu);
        }
        self.run_until(time);
        self.spend_running(time, cpu, Some(stack.clone()), period);
        self.spend_unsampled(time, cpu, period * UNFINISHED_PERIODS);
        self.running_stack = Some(stack);
    }

    fn was_running(&mut self, cpu: u32) {
        if let Activity::Waiting(wait) = &self.activity {
            let since = wait.from;
            (self.activity, self.is_assumed) = (Activity::Running { since, cpu }, false);
        }
    }

    /// Returns the time up to which the thread has run, unless the thread is waiting.
    fn run_until(&mut self, time: u64) -> Option<u64> {
        let Activity::Running { since, .. } = &mut self.activity else {
            return None;
        };
        self.unsampled += time.saturating_sub(*since);
        *since = time.max(*since);
        Some(*since)
    }

    fn spend_running(&mut self, time: u64, cpu: u32, stack: Option<HeldStack>, most: u64) {
        let length = self.unsampled.min(most);
        self.unsampled -= length;
        self.spent.extend((length > 0).then(|| Spent {
            state: State::Running,
            stack,
            times: time.saturating_sub(length)..time,
            cpu,
        }));
    }

    /// What the timer missed, such as the kernel's part for an ordinary user, goes to no function.
    fn spend_unsampled(&mut self, time: u64, cpu: u32, kept: u64) {
        self.spend_running(time, cpu, None, self.unsampled.saturating_sub(kept));
    }

    /// Drops the time before `start`, at which sampling began.
    pub fn begin_at(&mut self, start: u64) {
        let (Activity::Running { since, .. } | Activity::Waiting(Wait { from: since, .. })) =
            &mut self.activity;
        (*since, self.unsampled) = (start.max(*since), 0);
    }

    /// When the present wait began, if looking at the thread may find its stack.
    pub fn waits_without_stack(&self) -> Option<u64> {
        let Activity::Waiting(wait) = &self.activity else {
            return None;
        };
        let is_worth_a_look = wait.stack.is_none() && !wait.is_preempted && !self.is_inspected;
        is_worth_a_look.then_some(wait.began)
    }

    pub fn needs_ready_total(&self) -> bool {
        self.waits.needs_ready_total()
    }

    /// The thread was seen blocked in `stack`, at some moment of `times`.
    pub fn seen_blocked(&mut self, times: Range<u64>, stack: HeldStack) {
        match &mut self.activity {
            Activity::Waiting(wait) if wait.began < times.start => {
                wait.was_seen_in(stack);
            }
            _ => self.waits.found_at(times.start, times.end, stack),
        }
    }

    /// The thread was seen on a CPU or waiting for one. If no record says which, it runs.
    pub fn seen_runnable(&mut self) {
        if self.is_assumed
            && let Activity::Waiting(wait) = &mut self.activity
        {
            wait.is_preempted = true;
        }
    }

    pub fn ready_total(&mut self, time: u64, total: u64) {
        self.waits.divide_ready(time, total);
    }

    /// Spends what is known by `time`.
    pub fn spend_known(&mut self, time: u64, period: u64) {
        let given_up = time.saturating_sub(PATIENCE);
        let has_stack = matches!(&self.activity, Activity::Waiting(wait) if wait.stack.is_some());
        let until = if has_stack {
            time.saturating_sub(UNDECIDED)
        } else {
            given_up
        };
        self.spend_present(time, until, period * UNFINISHED_PERIODS);
        self.spend_waits(given_up);
    }

    /// Spends all time up to `time`, when the thread ends or changes its name or its program.
    pub fn spend_all(&mut self, time: u64) {
        self.spend_present(time, time, 0);
        self.spend_waits(u64::MAX);
    }

    pub fn forget_stacks(&mut self) {
        self.running_stack = None;
        self.waits.forget_stacks();
    }

    fn spend_present(&mut self, time: u64, waits_until: u64, kept: u64) {
        if matches!(&self.activity, Activity::Waiting(w) if self.is_assumed && w.is_preempted) {
            self.was_running(0);
        }
        self.run_until(time);
        match &mut self.activity {
            &mut Activity::Running { cpu, .. } => self.spend_unsampled(time, cpu, kept),
            Activity::Waiting(wait) => {
                let (began, cpu) = (wait.began, wait.cpu);
                if wait.from < waits_until {
                    let (mut state, mut running) = (State::Blocked, None);
                    if wait.is_preempted {
                        (state, running) = (State::Ready, self.running_stack.as_ref());
                        self.waits.count_as_ready(waits_until - wait.from);
                    }
                    self.spent.push(Spent {
                        state,
                        stack: (wait.stack.as_ref().or(wait.glimpse.as_ref()))
                            .or(running)
                            .cloned(),
                        times: std::mem::replace(&mut wait.from, waits_until)..waits_until,
                        cpu,
                    });
                }
                self.spend_unsampled(began, cpu, kept);
            }
        }
    }

    fn spend_waits(&mut self, given_up: u64) {
        for wait in self.waits.take(given_up, self.running_stack.as_ref()) {
            let woken = wait.to - wait.ready.unwrap_or(0);
            let parts = [
                (State::Blocked, wait.from..woken),
                (State::Ready, woken..wait.to),
            ];
            let parts = parts.into_iter().filter(|(_, times)| !times.is_empty());
            self.spent.extend(parts.map(|(state, times)| Spent {
                state,
                stack: wait.stack.clone(),
                times,
                cpu: wait.cpu,
            }));
        }
    }
}
