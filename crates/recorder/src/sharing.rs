//! Events that take turns on a hardware counter, with each other or with the NMI watchdog.
//!
//! Such an event is sampled only during its turns, so its samples stand for more than their period.

use std::time::Instant;

use perf::Reading;
use perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE;
use profile::{Profile, Run};

use crate::RingSource;
use crate::setup::{SampledEvent, Setup};

/// The descriptors are not read at one instant, so a share above this shows nothing.
const WHOLE: f64 = 0.97;
/// Nor does one over fewer nanoseconds than this.
const SHORTEST: u64 = 10_000_000;
/// After reading, wait so many times as long as it took. Thousands of descriptors take a while.
const REST: u32 = 200;

/// How much of the time one event had a counter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CounterShare {
    event: usize,
    /// Since the reading before, or before that if it has had no turn since.
    lately: f64,
    overall: f64,
    /// The reading up to which `lately` goes.
    measured: Reading,
}

/// Measures the shares, on the counting thread.
pub(crate) struct Sharing {
    shares: Vec<CounterShare>,
    not_before: Instant,
}

impl Sharing {
    pub fn new(setup: &Setup) -> Self {
        let can_be_measured = |sampled: &SampledEvent| {
            let encodings = &sampled.choice.encodings;
            // A task's time on cores that lack the event would look like another event's turn.
            let is_everywhere = || {
                let cpus = host::online_cpus().unwrap_or_default();
                (cpus.iter()).all(|&cpu| encodings.iter().any(|e| e.exists_on(cpu)))
            };
            encodings.iter().all(|e| e.pmu != PERF_TYPE_SOFTWARE)
                && (setup.scope.is_per_cpu() || is_everywhere())
        };
        let events = (0..setup.events.len()).filter(|&i| can_be_measured(&setup.events[i]));
        let shares = events.map(|event| CounterShare {
            event,
            lately: 1.0,
            overall: 1.0,
            measured: Reading::default(),
        });
        Self {
            shares: shares.collect(),
            not_before: Instant::now(),
        }
    }

    pub fn measure(&mut self, source: &dyn RingSource, is_last: bool) -> Vec<CounterShare> {
        let began = Instant::now();
        if is_last || began >= self.not_before {
            for share in &mut self.shares {
                if let Ok(reading) = source.read(share.event) {
                    share.update(reading);
                }
            }
            self.not_before = began + began.elapsed() * REST;
        }
        self.shares.clone()
    }
}

impl CounterShare {
    fn update(&mut self, reading: Reading) {
        let share = |time: Reading| time.running as f64 / time.enabled as f64;
        if reading.enabled >= SHORTEST {
            self.overall = share(reading).min(1.0);
        }
        let new = reading.since(self.measured);
        if new.enabled >= SHORTEST && new.running > 0 {
            (self.lately, self.measured) = (share(new), reading);
        }
    }
}

/// Makes up for the turns that events missed, on the checkpoint thread.
#[derive(Default)]
pub(crate) struct Correction {
    /// For each share, the part of a count that is carried to the next checkpoint, and whether any
    /// counts have been scaled.
    states: Vec<(f64, bool)>,
}

impl Correction {
    /// Scales the counts in `new`, and notes the shares in the settings of `run`.
    pub fn apply(
        &mut self,
        shares: &[CounterShare],
        setup: &Setup,
        new: &mut Profile,
        run: &mut Run,
    ) {
        self.states.resize(shares.len(), (0.5, false));
        run.shared_counters.clear();
        for (share, (remainder, was_scaled)) in shares.iter().zip(&mut self.states) {
            let event = setup.event(share.event);
            if share.lately < WHOLE {
                let id = new.add_event(event.clone());
                new.scale(id, 1.0 / share.lately, remainder);
                *was_scaled = true;
            }
            if share.overall < WHOLE || *was_scaled {
                run.shared_counters.push(profile::SharedCounter {
                    event: event.name.clone(),
                    percent: (100.0 * share.overall).round() as u8,
                });
            }
        }
    }
}
