//! What a wall-clock recording needs beside its records: a choice of how many switches to sample,
//! and looks at threads through `/proc`.

mod inspector;
mod late_wakers;
mod moments;
mod reasons;
mod samplers;
mod streams;
mod switch_rate;
mod waking_stacks;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use decode::{Aggregator, Role};

use self::inspector::Inspector;
pub(crate) use self::inspector::Observation;
pub(crate) use self::late_wakers::PendingWakers;
pub(crate) use self::reasons::LiveNames;
pub(crate) use self::samplers::WaitSamplers;
pub(crate) use self::streams::WaitStreams;
use self::switch_rate::{EVERY_SWITCH, SwitchRate};
use self::waking_stacks::WakingStacks;
use crate::interpreters::{BlockedReader, SharedInterpreters};
use crate::{Result, RingSource};

/// How often threads are looked at while some waits go unsampled, and while none do.
const LOOK_OFTEN: Duration = Duration::from_millis(10);
const LOOK_RARELY: Duration = Duration::from_millis(50);
/// A record gets its time just before it is written, and is in its ring so many nanoseconds later.
const WRITING_TAKES: u64 = 2_000_000;
/// Beyond so many records of other tasks' wake-ups in a second, they cost the host too much.
const MOST_OTHER_WAKE_UPS: u64 = 400_000;
const SECOND: u64 = 1_000_000_000;

/// Whether the waits for a CPU can be told from the others.
pub(crate) fn divides_waits(source: &dyn RingSource) -> bool {
    let has = |wanted: fn(Role) -> bool| source.sources().iter().any(|s| wanted(s.role));
    has(|role| matches!(role, Role::Wakings { .. }))
        || samplers::totals_suffice(has(Role::samples_switches))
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

    pub fn bounds(&self) -> std::ops::Range<u64> {
        self.start.load(Ordering::SeqCst)..self.end.load(Ordering::SeqCst)
    }
}

pub(crate) struct WallClock {
    span: Arc<Span>,
    /// `None` if switches cannot be sampled.
    rate: Option<SwitchRate>,
    has_wake_ups: bool,
    waking_stacks: Option<WakingStacks>,
    /// The roles of the wake-ups, if the kernel's totals could take their place.
    optional_wake_ups: Vec<Role>,
    /// A time within the last second, and the wake-ups of other tasks until then.
    other_wake_ups: (u64, u64),
    reads_ready_totals: bool,
    inspector: Inspector,
}

impl WallClock {
    /// What is read from `/proc` goes to `deliver`, until that returns false.
    pub fn start(
        source: Arc<dyn RingSource>,
        span: Arc<Span>,
        interpreters: Option<SharedInterpreters>,
        deliver: impl Fn(Vec<Observation>) -> bool + Send + 'static,
    ) -> Result<Self> {
        let roles = Vec::from_iter(source.sources().iter().map(|source| source.role));
        let samples_switches = roles.iter().any(|role| role.samples_switches());
        let can_choose = (roles.iter())
            .any(|role| matches!(*role, Role::Switches { period } if period != EVERY_SWITCH));
        let find = |is_it: fn(&Role) -> bool| roles.iter().copied().find(is_it);
        let wake_ups = [
            find(|role| matches!(role, Role::Wakings { .. })),
            find(|role| matches!(role, Role::WakeUps { .. })),
        ];
        let waking_stacks = find(|role| matches!(role, Role::WakingStacks { .. }));
        let (now, reads_ready_totals) = (source.now(), samplers::totals_suffice(samples_switches));
        Ok(Self {
            span,
            rate: samples_switches.then(|| SwitchRate::new(now, can_choose, fastrand::Rng::new())),
            has_wake_ups: wake_ups[0].is_some(),
            waking_stacks: waking_stacks.map(|role| WakingStacks::new(role, now)),
            optional_wake_ups: Vec::from_iter(
                wake_ups
                    .into_iter()
                    .flatten()
                    .filter(|_| reads_ready_totals),
            ),
            other_wake_ups: (now, 0),
            reads_ready_totals,
            inspector: Inspector::start(source, BlockedReader::new(interpreters), deliver)?,
        })
    }

    /// Whether threads have ended before their waits could be divided, often enough to matter. The
    /// tracepoints miss only the wake-ups that perf events themselves cause, such as the recorder's.
    pub fn has_undivided_waits(&self, aggregator: &Aggregator) -> bool {
        !self.has_wake_ups && aggregator.traffic().undivided > SECOND / 10
    }

    /// One switch in so many is sampled just now, if any is.
    fn switch_period(&self) -> Option<u16> {
        self.rate.as_ref().and_then(SwitchRate::period)
    }

    /// The longest time between two passes over the rings.
    pub fn interval(&self) -> Duration {
        match self.switch_period() {
            Some(EVERY_SWITCH) => LOOK_RARELY,
            _ => LOOK_OFTEN,
        }
    }

    pub fn before_settling(&self, aggregator: &mut Aggregator) {
        aggregator.run_clocks(self.span.bounds());
    }

    pub fn after_settling(&mut self, aggregator: &mut Aggregator, source: &dyn RingSource) {
        let now = source.now();
        // Time passes for waiting threads even if no record shows it.
        aggregator.advance_to(now.saturating_sub(WRITING_TAKES));
        let has_begun = self.span.start.load(Ordering::SeqCst) != u64::MAX;
        if !has_begun || self.span.end.load(Ordering::SeqCst) != u64::MAX {
            return;
        }
        let (traffic, old) = (aggregator.traffic(), self.switch_period());
        self.rate
            .iter_mut()
            .for_each(|rate| rate.update(now, traffic));
        change_period(source, old, self.switch_period());
        if let Some(stacks) = &mut self.waking_stacks {
            stacks.update(now, traffic.own_wakings, source);
        }
        self.limit_wake_ups(now, traffic.other_wake_ups, source);
        if self.inspector.is_idle() {
            let mut inspections = aggregator.inspections();
            if self.switch_period().is_some() {
                (inspections.restless).retain(|thread| aggregator.reads().is_read(thread.pid));
            }
            inspections.due.retain_mut(|one| {
                one.wants_ready_total &= self.reads_ready_totals;
                one.wants_ready_total || one.wants_stack
            });
            self.inspector.ask(inspections);
        }
    }

    fn limit_wake_ups(&mut self, now: u64, others: u64, source: &dyn RingSource) {
        let (then, before) = self.other_wake_ups;
        if now >= then + SECOND {
            self.other_wake_ups = (now, others);
        }
        if others - before > MOST_OTHER_WAKE_UPS {
            // Without the count of wake-ups, nothing would limit their stacks.
            let stacks = self
                .waking_stacks
                .take_if(|_| !self.optional_wake_ups.is_empty());
            for role in self
                .optional_wake_ups
                .drain(..)
                .chain(stacks.map(|s| s.role))
            {
                self.has_wake_ups = false;
                let _ = source.retire(role);
            }
        }
    }
}

/// A switch that the event for every switch has sampled stands for no other. So that event may
/// overlap with another, but two others may not.
fn change_period(source: &dyn RingSource, old: Option<u16>, new: Option<u16>) {
    // If either fails, more or fewer waits are sampled than were meant to be.
    let retire = || old.map(|period| source.retire(Role::Switches { period }));
    let revive = || new.map(|period| source.revive(Role::Switches { period }));
    if old != new {
        let _ = match [old, new].contains(&Some(EVERY_SWITCH)) {
            true => [revive(), retire()],
            false => [retire(), revive()],
        };
    }
}
