//! What a wall-clock recording needs beside its records: a choice of how many switches to sample,
//! and looks at threads through `/proc`.

mod inspector;
mod switch_rate;
mod switch_sampler;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use decode::{EVERY_SWITCH, Recorder};
use profile::Notice;

pub(crate) use self::inspector::Findings;
use self::inspector::Inspector;
use self::switch_rate::SwitchRate;
pub(crate) use self::switch_sampler::SwitchSampler;
use crate::messages::Message;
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

/// What the user should know about a wall-clock recording on this system.
pub(crate) fn notices(samples_switches: bool) -> impl Iterator<Item = Notice> {
    let no_samples = "Switches cannot be sampled without the right to profile the kernel. The times \
         are complete,\nbut short waits may show as [wait, no stack], and time in the kernel as \
         [running, no stack].\n";
    let cure = "Run as root, or set kernel.perf_event_paranoid to 1.";
    let no_ready = "This kernel has no /proc/PID/schedstat, so `blocked` includes the wait for a CPU \
         after each wake-up.";
    let no_samples = (!samples_switches).then(|| Notice::advice(no_samples).with_cure(cure));
    let no_ready = (!knows_ready_time()).then(|| Notice::advice(no_ready));
    no_samples.into_iter().chain(no_ready)
}

/// When sampling began and ended, on the clock of the records. Each is `u64::MAX` until then.
#[derive(Debug)]
pub(crate) struct Span {
    start: AtomicU64,
    end: AtomicU64,
}

impl Span {
    pub fn new(has_begun: bool) -> Self {
        Self {
            start: AtomicU64::new(if has_begun { 0 } else { u64::MAX }),
            end: AtomicU64::new(u64::MAX),
        }
    }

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
    pub fn start(
        source: Arc<dyn RingSource>,
        span: Arc<Span>,
        messages: SyncSender<Message>,
    ) -> Result<Self> {
        let samples_switches = source.sources().iter().any(|s| s.event == EVERY_SWITCH);
        Ok(Self {
            span,
            rate: samples_switches.then(|| SwitchRate::new(source.now())),
            inspector: Inspector::start(source, messages)?,
        })
    }

    /// The longest time between two passes over the rings.
    pub fn interval(&self) -> Duration {
        match self.rate.as_ref().is_some_and(SwitchRate::samples_all) {
            true => LOOK_RARELY,
            false => LOOK_OFTEN,
        }
    }

    pub fn before_settling(&self, recorder: &mut Recorder) {
        let [start, end] = [&self.span.start, &self.span.end].map(|t| t.load(Ordering::SeqCst));
        recorder.set_clock_span(start..end);
    }

    pub fn after_settling(&mut self, recorder: &mut Recorder, source: &dyn RingSource) {
        let now = source.now();
        // Time passes for waiting threads even if no record shows it.
        recorder.advance_to(now.saturating_sub(WRITING_TAKES));
        let has_begun = self.span.start.load(Ordering::SeqCst) != u64::MAX;
        if !has_begun || self.span.end.load(Ordering::SeqCst) != u64::MAX {
            return;
        }
        if let Some(samples_all) = (self.rate.as_mut()).and_then(|r| r.check(now, recorder.taken()))
        {
            // If this fails, more or fewer waits are sampled than were meant to be.
            let _ = match samples_all {
                true => source.revive(EVERY_SWITCH),
                false => source.retire(EVERY_SWITCH),
            };
        }
        if self.inspector.is_idle() {
            (self.inspector).ask(recorder.inspections(self.rate.is_none()));
        }
    }

    pub fn take(&mut self, findings: Findings, recorder: &mut Recorder) {
        self.inspector.has_answered();
        for (time, thread, change) in findings {
            recorder.thread_change(time, thread.pid, thread.tid, change);
        }
    }
}
