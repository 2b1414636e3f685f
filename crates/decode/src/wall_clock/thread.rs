//! One thread's time, divided into running and waiting by its switch records.
//!
//! The records give the times, and stacks only divide them. A record may come twice, or be lost.

use profile::{State, WaitKind};

use super::blame::{Ending, PastWaits, Site};
use super::held_stack::HeldStack;
use super::ready_total::ReadyTotal;
use super::spent::{Cause, Estimate, Place, Spending, Spent, Stretch};
use super::timeout::Timeout;
use super::wait::{SwitchSample, TOO_LONG_TO_ESTIMATE, Wait};
use crate::change::BlockedAt;

/// The last nanoseconds of a wait under way are not counted yet, as they may be a wait for a CPU.
const UNDECIDED: u64 = 250_000_000;
/// For so long, a wait is kept in the hope of a stack and of its time as ready.
const PATIENCE: u64 = 1_000_000_000;
/// A thread that is preempted sooner after getting its CPU has probably woken its successor itself.
const SHORTEST_TIME_SLICE: u64 = 500_000;
/// A thread can be woken while it is leaving its CPU, which takes it at most so long.
const LEAVING_TAKES: u64 = 100_000;

/// What this kernel's records are known to tell, from the records so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    /// Whether the record of a switch says if the thread was preempted.
    pub marks_preemptions: bool,
    pub has_wake_ups: bool,
    /// Whether switches and the time in the kernel can be sampled.
    pub samples_kernel: bool,
}

#[derive(Debug)]
enum Activity {
    Running { since: u64, cpu: u32 },
    Waiting(Wait),
}

/// The timer's last sample of a thread that has not blocked since.
#[derive(Debug)]
struct TimerSample {
    stack: HeldStack,
    time: u64,
    /// For how long the thread has run since.
    ran: u64,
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
    /// When the thread last got a CPU, and when it last got one after blocking.
    got_cpu: u64,
    pub resumed: u64,
    timer_sample: Option<TimerSample>,
    /// The sample of a switch comes just before the record of that switch, and waits for it here.
    pub switch_sample: Option<SwitchSample>,
    /// A wake-up that began while the thread still ran, and its time. It has ended the next wait,
    /// unless another wake-up comes.
    early_ending: Option<(u64, Ending)>,
    pub past: PastWaits,
    timeout: Option<Timeout>,
    /// The waits that have ended and are not spent, oldest first.
    ended: Vec<Wait>,
    ready_total: ReadyTotal,
    spent: Spent,
}

impl ThreadClock {
    /// A thread that was forked at `time`, and waits for its first CPU.
    pub fn born(pid: u32, time: u64) -> Self {
        let wait = Wait {
            ready_since: Some(time),
            ..Wait::new(time, 0)
        };
        Self {
            ready_total: ReadyTotal::of_new_thread(time),
            ..Self::with(pid, Activity::Waiting(wait))
        }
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
            got_cpu: 0,
            resumed: 0,
            timer_sample: None,
            switch_sample: None,
            early_ending: None,
            past: PastWaits::default(),
            timeout: None,
            ended: Vec::new(),
            ready_total: ReadyTotal::default(),
            spent: Spent::default(),
        }
    }

    /// The wait that is under way.
    pub fn wait(&mut self) -> Option<&mut Wait> {
        match &mut self.activity {
            Activity::Waiting(wait) => Some(wait),
            Activity::Running { .. } => None,
        }
    }

    pub fn switch_in(&mut self, time: u64, cpu: u32, evidence: Evidence) {
        let was_assumed = std::mem::take(&mut self.is_assumed);
        self.switch_sample = None;
        let Activity::Waiting(wait) = &self.activity else {
            return;
        };
        let since = time.max(wait.from);
        let running = Activity::Running { since, cpu };
        if let Activity::Waiting(mut wait) = std::mem::replace(&mut self.activity, running) {
            (wait.to, self.got_cpu) = (since, since);
            // Such a wait has no record of a wake-up only if it needed none, or that came before it.
            let may_be_preemption = was_assumed || !evidence.marks_preemptions;
            if evidence.has_wake_ups && (may_be_preemption || self.early_ending.is_some()) {
                wait.ready_since.get_or_insert(wait.began);
            }
            if let Some(ready_since) = wait.ready_since {
                self.ready_total.note(since.saturating_sub(ready_since));
            }
            if !wait.is_ready_throughout() {
                (self.resumed, self.timer_sample) = (since, None);
            }
            let early = self.early_ending.take();
            wait.ending = wait.ending.or(early.map(|(_, ending)| ending.into()));
            self.remember(&wait);
            self.ended.push(wait);
        }
    }

    /// Keeps what later waits need to know of a `wait` that has just ended.
    fn remember(&mut self, wait: &Wait) {
        let Some(ending) = &wait.ending else {
            return;
        };
        let mut blocked = wait.began..wait.ready_since.unwrap_or(wait.to);
        if let Some(timeout) = Timeout::of(wait, blocked.clone(), self.timeout.as_ref()) {
            self.timeout = Some(timeout);
        } else if ending.kin().is_some()
            && let Some(start) = self.timeout.as_ref().and_then(|last| last.start_of(wait))
            && let Some(timeout) = self.timeout.take()
        {
            blocked.start = start;
            timeout.blame(ending, &mut self.spent);
        }
        self.past.add(ending, blocked, &wait.site());
    }

    /// Where the thread waits, and since when.
    pub fn waits_at(&self) -> Option<(Site, u64)> {
        let Activity::Waiting(wait) = &self.activity else {
            return None;
        };
        let earlier = self.timeout.as_ref().and_then(|last| last.start_of(wait));
        Some((wait.site(), earlier.unwrap_or(wait.began)))
    }

    pub fn switch_out(&mut self, time: u64, cpu: u32, is_preempted: bool) {
        self.was_running();
        let Some(time) = self.run_until(time, Some(cpu)) else {
            return;
        };
        let mut wait = Wait {
            ready_since: is_preempted.then_some(time),
            had_chance: true,
            is_interruption: is_preempted && time >= self.got_cpu + SHORTEST_TIME_SLICE,
            ..Wait::new(time, cpu)
        };
        self.early_ending
            .take_if(|&mut (then, _)| then + LEAVING_TAKES < time);
        if let Some(sample) = self.switch_sample.take() {
            wait.was_sampled_in(sample);
        }
        (self.activity, self.is_inspected) = (Activity::Waiting(wait), false);
    }

    /// A thread can be woken before it has left its CPU, which then changes nothing. Of two records
    /// of one wake-up, the later one is that of its arrival.
    pub fn wake(&mut self, time: u64) {
        if let Some(wait) = self.wait().filter(|wait| !wait.is_ready_throughout()) {
            wait.ready_since = Some(time);
        }
    }

    /// Two events may tell of the same wake-up, and only one of them has the waker's stack.
    pub fn end_wait(&mut self, time: u64, ending: Ending) {
        let is_better = |known: &Ending| known.has_stack() && known.kin() == ending.kin();
        match self.wait() {
            Some(wait) if !ending.has_stack() && wait.ending.as_deref().is_some_and(is_better) => {}
            Some(wait) => wait.ending = Some(ending.into()),
            None => self.early_ending = Some((time, ending)),
        }
    }

    /// Two events may sample the same switch.
    pub fn switch_sample(&mut self, time: u64, sample: SwitchSample) {
        match (&mut self.activity, &self.switch_sample) {
            // On a coarse clock the record has the same time, and is taken first.
            (Activity::Waiting(wait), _) if wait.began == time => wait.was_sampled_in(sample),
            (_, Some(SwitchSample { period: 1, .. })) => {}
            _ => self.switch_sample = Some(sample),
        }
    }

    /// The sample stands for one `period` of running.
    pub fn timer_sample(
        &mut self,
        (time, cpu): (u64, u32),
        stack: HeldStack,
        period: u64,
        evidence: Evidence,
    ) {
        self.was_running();
        if self.wait().is_some_and(|wait| wait.began < time) {
            self.switch_in(time, cpu, evidence);
        }
        self.run_until(time, Some(cpu));
        if !evidence.samples_kernel {
            self.place_interruptions(time, stack.clone(), period);
        }
        self.spent.estimates.push(Estimate {
            state: State::Running,
            stack,
            cause: Cause::default(),
            time,
            cpu,
            length: period,
            is_partial: !evidence.samples_kernel,
        });
    }

    /// Without samples at switches, nothing shows a preempted thread. But if two samples in a row
    /// lie in one call, then what interrupted the thread between them has interrupted that call.
    fn place_interruptions(&mut self, time: u64, stack: HeldStack, period: u64) {
        if let Some(last) = &self.timer_sample
            && last.ran <= period + period / 4
            && last.stack.has_callers_of(&stack)
        {
            let between = (self.ended.iter_mut().rev()).take_while(|wait| wait.began >= last.time);
            for wait in between.filter(|wait| wait.is_interruption) {
                wait.stack.get_or_insert_with(|| stack.clone());
            }
        }
        let ran = 0;
        self.timer_sample = Some(TimerSample { stack, time, ran });
    }

    /// A thread that was only assumed to wait turns out to have been running.
    fn was_running(&mut self) {
        if std::mem::take(&mut self.is_assumed)
            && let Some(&mut Wait { from, cpu, .. }) = self.wait()
        {
            self.activity = Activity::Running { since: from, cpu };
        }
    }

    /// Returns the time up to which the thread has run, unless the thread is waiting.
    fn run_until(&mut self, time: u64, on: Option<u32>) -> Option<u64> {
        let Activity::Running { since, cpu } = &mut self.activity else {
            return None;
        };
        let times = *since..time.max(*since);
        (*since, *cpu) = (times.end, on.unwrap_or(*cpu));
        if let Some(sample) = &mut self.timer_sample {
            sample.ran += times.end - times.start;
        }
        self.spent.stretches.push(Stretch {
            state: State::Running,
            place: Place::Estimated,
            cause: Cause::default(),
            times,
            cpu: *cpu,
        });
        Some(*since)
    }

    /// When the present wait began, if looking at the thread may tell something. Whether the wait
    /// was chosen at random must play no part, or the chosen ones would not be typical of the rest.
    pub fn is_worth_a_look_since(&self) -> Option<u64> {
        let Activity::Waiting(wait) = &self.activity else {
            return None;
        };
        let may_have_file = matches!(
            wait.reason.kind,
            Some(WaitKind::Disk | WaitKind::Peer | WaitKind::Poll)
        );
        let is_unknown = wait.stack.is_none() || may_have_file && wait.reason.file.is_none();
        let is_worth_a_look = is_unknown && wait.ready_since.is_none() && !self.is_inspected;
        is_worth_a_look.then_some(wait.began)
    }

    /// Whether a reading of the kernel's total would tell anything.
    pub fn needs_ready_total(&self) -> bool {
        let mut latest = self.ended.iter().rev().take(8);
        latest.any(|wait| wait.ready_since.is_none())
    }

    /// The thread was seen blocked in `stack`. That counts if one wait has lasted through the
    /// look, which ended at `time`.
    pub fn seen_blocked(&mut self, time: u64, at: &BlockedAt, stack: HeldStack) {
        let times = at.since..time;
        let wait = match &mut self.activity {
            Activity::Waiting(wait) if wait.began < times.start => Some(wait),
            _ => {
                let index = self.ended.partition_point(|wait| wait.to < times.end);
                (self.ended.get_mut(index)).filter(|wait| wait.began < times.start)
            }
        };
        if let Some(wait) = wait {
            wait.was_seen_in(stack, times.start, at.stands_for);
            wait.reason.complete(at.reason.clone());
        }
    }

    /// The thread was seen on a CPU or waiting for one, after the time `since`.
    pub fn seen_runnable(&mut self, since: u64, evidence: Evidence) {
        let may_be_preempted = self.is_assumed || !evidence.marks_preemptions;
        if let Some(wait) = self.wait().filter(|wait| wait.began < since)
            && may_be_preempted
        {
            wait.ready_since.get_or_insert(wait.began);
        }
    }

    pub fn take_ready_total(&mut self, time: u64, total: u64) {
        self.ready_total.divide(time, total, &mut self.ended);
    }

    /// Takes out the thread's time up to `time`, in a recording that began at `start`.
    pub fn spend(&mut self, start: u64, time: u64, spending: Spending) -> Spent {
        // A runnable thread of which no record tells has kept its CPU.
        if self.wait().is_some_and(|wait| wait.is_ready_throughout()) {
            self.was_running();
        }
        self.run_until(time, None);
        let before = |margin| match spending {
            Spending::Known => time.saturating_sub(margin),
            Spending::All => time,
        };
        let is_due = |wait: &mut Wait| {
            let lacks_name = (wait.opening.as_ref()).is_some_and(|file| file.name().is_none());
            wait.ready_since.is_some() && !lacks_name
                || wait.to < before(PATIENCE)
                || spending == Spending::All
        };
        for mut wait in self.ended.extract_if(.., is_due) {
            if wait.ready_since.is_none() {
                let length = wait.to - wait.began;
                // Switches are reported before and after the recording too, and wake-ups are not.
                let is_counted =
                    start <= wait.began && wait.to <= time && length < TOO_LONG_TO_ESTIMATE;
                if is_counted && !self.ready_total.has_covered_a_wait() {
                    self.spent.undivided += length;
                }
                self.ready_total.extrapolate(&mut wait);
            }
            wait.spend(&mut self.spent);
        }
        if let Activity::Waiting(wait) = &mut self.activity {
            let has_stack = wait.best_stack().is_some();
            wait.to = before(if has_stack { UNDECIDED } else { PATIENCE }).max(wait.from);
            wait.spend(&mut self.spent);
        }
        std::mem::take(&mut self.spent)
    }
}
