//! What a wall-clock recording needs beside its records: a choice of how many switches to sample,
//! and looks at threads through `/proc`.

mod inspector;
mod switch_rate;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use decode::{Aggregator, Role, WaitsToInspect};
use profile::Notice;

pub(crate) use self::inspector::Finding;
use self::inspector::Inspector;
use self::switch_rate::{SwitchRate, SwitchSamples};
use crate::{Result, RingSource};

/// How often threads are looked at while some waits go unsampled, and while none do.
const LOOK_OFTEN: Duration = Duration::from_millis(10);
const LOOK_RARELY: Duration = Duration::from_millis(50);
/// A record gets its time just before it is written, and is in its ring so many nanoseconds later.
const WRITING_TAKES: u64 = 2_000_000;

/// Whether the kernel tells how long threads wait for a CPU.
pub(crate) fn knows_ready_time() -> bool {
    let this = host::Thread::find(std::process::id(), std::process::id());
    this.is_some_and(|thread| thread.ready_total().is_some())
}

pub(crate) fn no_switch_samples() -> Notice {
    let evidence = "Switches cannot be sampled without the right to profile the kernel. The times \
         are complete,\nbut short waits may show as [wait, no stack], and time in the kernel as \
         [running, no stack].\n";
    Notice::advice(evidence).with_cure("Run as root, or set kernel.perf_event_paranoid to 1.")
}

pub(crate) fn no_ready_time() -> Notice {
    Notice::advice(
        "This kernel has no /proc/PID/schedstat, so `blocked` includes the wait for a CPU after \
         each wake-up.",
    )
}

/// When sampling began and ended, on the clock of the records. Each is `u64::MAX` until then.
#[derive(Debug)]
pub(crate) struct Span {
    start: AtomicU64,
    end: AtomicU64,
}

impl Default for Span {
    fn default() -> Self {
        Self {
            start: AtomicU64::new(u64::MAX),
            end: AtomicU64::new(u64::MAX),
        }
    }
}

impl Span {
    pub fn begin(&self, time: u64) {
        self.start.fetch_min(time, Ordering::SeqCst);
    }

    pub fn end(&self, time: u64) {
        self.end.fetch_min(time, Ordering::SeqCst);
    }
}

pub(crate) struct WallClock {
    span: Arc<Span>,
    /// `None` if switches cannot be sampled.
    rate: Option<SwitchRate>,
    inspector: Inspector,
}

impl WallClock {
    /// What is read from `/proc` goes to `deliver`, until that returns false.
    pub fn start(
        source: Arc<dyn RingSource>,
        span: Arc<Span>,
        deliver: impl Fn(Vec<Finding>) -> bool + Send + 'static,
    ) -> Result<Self> {
        let samples_switches = source.sources().iter().any(|s| s.role.samples_switches());
        Ok(Self {
            span,
            rate: samples_switches.then(|| SwitchRate::new(source.now())),
            inspector: Inspector::start(source, deliver)?,
        })
    }

    /// The longest time between two passes over the rings.
    pub fn interval(&self) -> Duration {
        match self.rate.as_ref().is_some_and(SwitchRate::samples_all) {
            true => LOOK_RARELY,
            false => LOOK_OFTEN,
        }
    }

    pub fn before_settling(&self, aggregator: &mut Aggregator) {
        let [start, end] = [&self.span.start, &self.span.end].map(|t| t.load(Ordering::SeqCst));
        aggregator.run_clocks(start..end);
    }

    pub fn after_settling(&mut self, aggregator: &mut Aggregator, source: &dyn RingSource) {
        let now = source.now();
        // Time passes for waiting threads even if no record shows it.
        aggregator.advance_to(now.saturating_sub(WRITING_TAKES));
        let has_begun = self.span.start.load(Ordering::SeqCst) != u64::MAX;
        if !has_begun || self.span.end.load(Ordering::SeqCst) != u64::MAX {
            return;
        }
        let taken = SwitchSamples {
            every: aggregator.taken(Role::EverySwitch),
            some: aggregator.taken(Role::SomeSwitches),
        };
        if let Some(samples_all) = self.rate.as_mut().and_then(|rate| rate.check(now, taken)) {
            // If this fails, more or fewer waits are sampled than were meant to be.
            let _ = match samples_all {
                true => source.revive(Role::EverySwitch),
                false => source.retire(Role::EverySwitch),
            };
        }
        if self.inspector.is_idle() {
            self.inspector.ask(aggregator.inspections(match self.rate {
                Some(_) => WaitsToInspect::Long,
                None => WaitsToInspect::All,
            }));
        }
    }

    pub fn take(&mut self, findings: Vec<Finding>, aggregator: &mut Aggregator) {
        self.inspector.has_answered();
        for Finding {
            time,
            thread,
            change,
        } in findings
        {
            aggregator.change(time, thread, change);
        }
    }
}
