//! Timers whose samples wake the reader of their CPU's ring.
//!
//! A reader that is tied to that CPU preempts the sampled thread before its next instruction. The
//! timers also record each switch of their threads, which tells whether that has happened.

use std::os::fd::{AsFd, AsRawFd};

use events::Encoding;
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use perf_event_open_sys::ioctls;

use crate::descriptor::Descriptor;
use crate::{Error, Features, RingHandle, Stacks};

/// The bytes of the stack in the samples of a timer of which only some wake the reader.
const SHORT_COPY: u32 = 512;

/// What all waking timers of a recording have in common.
#[derive(Clone, Copy)]
pub struct WakingTimers {
    pub attr: perf_event_attr,
}

/// One thread's timer on one CPU. The threads and the processes that it starts inherit the timer.
#[derive(Debug)]
pub struct WakingTimer {
    event: Descriptor,
    /// The id in its samples, also where it was inherited.
    pub source: u64,
}

impl WakingTimers {
    /// Timers that leave out what `like` leaves out. `None` if the kernel cannot record switches,
    /// or not on a clock that can be read.
    pub fn new(like: &Encoding, features: Features, stacks: Stacks) -> Option<Self> {
        let timer = Encoding {
            pmu: sys::PERF_TYPE_SOFTWARE,
            config: sys::PERF_COUNT_SW_CPU_CLOCK.into(),
            exclude_kernel: like.exclude_kernel || stacks == Stacks::None,
            exclude_user: like.exclude_user,
            ..Encoding::default()
        };
        let mut attr = features.sampling(&timer, 1 << 30, stacks);
        attr.set_exclude_callchain_user(1);
        attr.set_context_switch(1);
        attr.set_inherit(1);
        let works = |attr| Descriptor::open(attr, Some(0), None).is_ok();
        // From Linux 5.13, another program that a thread goes on to run is left alone.
        attr.set_remove_on_exec(1);
        attr.set_remove_on_exec(works(attr).into());
        (features.monotonic_clock && works(attr)).then_some(Self { attr })
    }

    /// A stopped timer for the thread `tid`, which writes to `ring`. The ring counts the samples of
    /// all its timers. A sample that makes that count `ticks_per_wake` or more takes so many off
    /// again, and wakes the reader.
    pub fn open(
        &self,
        tid: u32,
        ring: &RingHandle,
        period: u64,
        ticks_per_wake: u32,
    ) -> Result<WakingTimer, Error> {
        let mut attr = self.attr;
        attr.wakeup_events = ticks_per_wake;
        if ticks_per_wake > 1 {
            attr.sample_stack_user = attr.sample_stack_user.min(SHORT_COPY);
        }
        attr.sample_period = period;
        let event = Descriptor::open(attr, Some(tid), Some(ring.cpu))?;
        event.write_to(ring.owner.as_fd())?;
        let source = event.id()?;
        Ok(WakingTimer { event, source })
    }
}

impl WakingTimer {
    pub fn switch(&self, on: bool) -> Result<(), Error> {
        self.event.switch(on)
    }

    /// Sets the period of the thread itself, and of the threads that inherit the timer from now on.
    pub fn set_period(&self, period: u64) {
        // SAFETY: the descriptor is an event, and the request only reads the number pointed to.
        unsafe { ioctls::PERIOD(self.event.as_fd().as_raw_fd(), &raw const period as u64) };
    }
}

/// Asks that the calling thread always preempts ordinary ones when it wakes, and never a real-time
/// one. Returns whether that is granted; if not, the thread has asked for short time slices.
pub fn ask_to_preempt() -> bool {
    let is_granted = set_policy(libc::SCHED_FIFO, 1);
    if !is_granted {
        crate::ask_for_short_time_slices();
    }
    is_granted
}

/// Runs `act` where no ordinary thread can preempt it, if the calling thread may ask for that.
pub fn without_preemption<T>(act: impl FnOnce() -> T) -> T {
    // SAFETY: the call takes no pointer.
    let is_ordinary = unsafe { libc::sched_getscheduler(0) } == libc::SCHED_OTHER;
    let is_raised = is_ordinary && set_policy(libc::SCHED_FIFO, 1);
    let outcome = act();
    if is_raised {
        set_policy(libc::SCHED_OTHER, 0);
    }
    outcome
}

/// Returns whether the calling thread has got this scheduling policy.
fn set_policy(policy: i32, priority: i32) -> bool {
    // SAFETY: zeros are valid for this struct of integers, which the call only reads.
    unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        parameters.sched_priority = priority;
        libc::sched_setscheduler(0, policy, &parameters) == 0
    }
}
