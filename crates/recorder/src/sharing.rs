//! Events that take turns on a hardware counter, with each other or with the NMI watchdog.
//!
//! Such an event is sampled only during its turns, so its samples stand for more than their period.

use std::time::Instant;

use decode::Role;
use perf::Reading;
use profile::{EventId, Profile, Run};

use crate::RingSource;
use crate::setup::{KERNELS_OWN, SampledEvent, Setup};

/// The descriptors are not read at one instant, so a share above this shows nothing.
const WHOLE: f64 = 0.97;
/// Nor does one over fewer nanoseconds than this.
const SHORTEST: u64 = 10_000_000;
/// After reading, wait so many times as long as it took. Thousands of descriptors take a while.
const REST: u32 = 200;

/// How much of the time one event had a counter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CounterShare {
    event: EventId,
    role: Role,
    /// The share since the last reading by which the event had had a turn.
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
            encodings.iter().all(|e| !KERNELS_OWN.contains(&e.pmu))
                && (setup.scope.is_per_cpu() || is_everywhere())
        };
        let events = setup
            .events
            .iter()
            .filter(|sampled| can_be_measured(sampled));
        let shares = events.map(|sampled| CounterShare {
            event: sampled.id,
            role: sampled.role,
            lately: 1.0,
            overall: 1.0,
            measured: Reading::default(),
        });
        Self {
            shares: shares.collect(),
            not_before: Instant::now(),
        }
    }

    /// The shares, which are read anew unless that was done only a moment ago.
    pub fn shares(&mut self, source: &dyn RingSource) -> Vec<CounterShare> {
        if Instant::now() >= self.not_before {
            self.measure(source);
        }
        self.shares.clone()
    }

    pub fn measure(&mut self, source: &dyn RingSource) {
        let began = Instant::now();
        for share in &mut self.shares {
            if let Ok(reading) = source.read(share.role) {
                share.update(reading);
            }
        }
        self.not_before = Instant::now() + began.elapsed() * REST;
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
    /// One for each share.
    states: Vec<Scaling>,
}

#[derive(Clone)]
struct Scaling {
    /// The part of a count that is carried to the next checkpoint.
    remainder: f64,
    has_scaled: bool,
}

impl Correction {
    /// Scales the counts in `new`, and notes the shares in `run`.
    pub fn apply(
        &mut self,
        shares: &[CounterShare],
        setup: &Setup,
        new: &mut Profile,
        run: &mut Run,
    ) {
        let unscaled = Scaling {
            remainder: 0.5,
            has_scaled: false,
        };
        self.states.resize(shares.len(), unscaled);
        run.shared_counters.clear();
        for (share, state) in shares.iter().zip(&mut self.states) {
            let event = setup.event(share.event);
            if share.lately < WHOLE {
                let id = new.add_event(event.clone());
                new.scale(id, 1.0 / share.lately, &mut state.remainder);
                state.has_scaled = true;
            }
            if share.overall < WHOLE || state.has_scaled {
                run.shared_counters.push(profile::SharedCounter {
                    event: event.name.clone(),
                    percent: (100.0 * share.overall).round() as u8,
                });
            }
        }
    }
}
