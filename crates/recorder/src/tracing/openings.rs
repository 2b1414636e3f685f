//! Names a file as soon as it is opened, for it may be closed a few microseconds later.
//!
//! Each CPU has a thread that the kernel wakes for every opening there. It is tied to that CPU, and
//! so reads `/proc` before the task that opened the file runs on. This is only a head start: what
//! is missed here is sought after the next pass over the rings.

use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use decode::{Decoder, Record, Role, SystemCallPoint, SystemCalls, raw_records};
use host::OpenFiles;
use perf::{Features, Ring, Rings, Sampler, SamplerConfig, Stacks};

use super::looks::{is_socket, observation};
use super::plan::{call_stream, kernel_filter};
use crate::error::spawn;
use crate::opening::add_scope;
use crate::wall_clock::Observation;
use crate::{Scope, clock, decoders, pinning};

/// Each wake-up delays the program by about 10 µs. There may be so many in a second, also at once.
const WAKE_UPS: f64 = 10_000.0;
/// While nobody reads a ring it fills, and the kernel stops waking anyone.
const PAUSE: Duration = Duration::from_millis(20);

/// The threads end when this value is dropped.
pub(crate) struct OpeningWatch {
    _sampler: Sampler<Role>,
    _closed_at_the_end: PipeWriter,
}

impl OpeningWatch {
    /// Gives what is found to `deliver`. `None` if no traced call has a file, or if the descriptors
    /// or the locked memory cannot be spared.
    pub fn start(
        calls: &SystemCalls,
        scope: &Scope,
        features: Features,
        deliver: impl Fn(Vec<Observation>) -> bool + Clone + Send + 'static,
    ) -> Option<Self> {
        let (filter, stream) = (calls.filter_of_openings()?, call_stream(calls.exit.id));
        let attr = features.sampling(&stream.encoding, stream.period, Stacks::None);
        let config = SamplerConfig {
            streams: vec![stream],
            stacks: Stacks::None,
            features,
            tracks: false,
            has_clocks: false,
            turn: None,
        };
        let rings = pinning::cpus_for_watchers()?.into_iter();
        let rings = rings.map(|cpu| Ring::for_alerts(cpu, features).ok());
        let rings: Vec<_> = rings.collect::<Option<_>>()?;
        let size = rings.first()?.size();
        let rings = Rings { rings, size };
        let sampler = Sampler::new(config, scope.cgroup()).ok()?;
        let mut sampler = sampler.with_filter(Some(kernel_filter(filter)));
        add_scope(&mut sampler, scope, &rings).ok()?;

        let (ended, running) = std::io::pipe().ok()?;
        let (ended, (starting, all_started)) = (Arc::new(ended), mpsc::channel::<()>());
        for ring in rings.rings {
            let watcher = Watcher {
                ring,
                decoder: decoders::of_one_event(features, &attr),
                exit: calls.exit,
                files: OpenFiles::default(),
            };
            let (ended, starting, deliver) = (ended.clone(), starting.clone(), deliver.clone());
            let work = move || {
                let _ = pinning::tie_to(watcher.ring.cpu);
                perf::ask_to_preempt();
                drop(starting);
                watcher.run(&ended, deliver);
            };
            spawn("openings", work).ok()?;
        }
        drop(starting);
        // A CPU that a real-time task keeps busy is not waited for.
        let _ = all_started.recv_timeout(PAUSE);
        sampler.resume().ok()?;
        Some(Self {
            _sampler: sampler,
            _closed_at_the_end: running,
        })
    }
}

struct Watcher {
    ring: Ring,
    decoder: Decoder,
    exit: SystemCallPoint,
    files: OpenFiles,
}

impl Watcher {
    fn run(mut self, ended: &PipeReader, deliver: impl Fn(Vec<Observation>) -> bool) {
        let (mut allowance, mut last_woken) = (WAKE_UPS, Instant::now());
        while !host::is_readable(ended.as_fd()) {
            let is_resting = allowance < 1.0;
            let ring = (!is_resting).then(|| self.ring.as_fd());
            let descriptors = ring.into_iter().chain([ended.as_fd()]);
            if host::wait_for_any(descriptors, is_resting.then_some(PAUSE)).is_err() {
                return;
            }
            let rested = std::mem::replace(&mut last_woken, Instant::now()).elapsed();
            allowance = WAKE_UPS.min(allowance + rested.as_secs_f64() * WAKE_UPS) - 1.0;
            let bytes = self.ring.drain(|parts| parts.concat());
            let observations = self.look_at_openings(&bytes);
            if !observations.is_empty() && !deliver(observations) {
                return;
            }
        }
    }

    fn look_at_openings(&mut self, bytes: &[u8]) -> Vec<Observation> {
        let mut observations = Vec::new();
        for raw in raw_records(bytes) {
            if let Record::Sample(sample) = self.decoder.decode(raw, self.ring.cpu)
                && let Some((_, [result])) = self.exit.read(sample.raw_data)
                && sample.pid != std::process::id()
            {
                // After an exec, the standard descriptors are all new to the recorder.
                let descriptors = result as u32..=if result == 0 { 2 } else { result as u32 };
                for descriptor in descriptors {
                    let since = clock::monotonic();
                    let file = self.files.find(sample.pid, descriptor);
                    if !file.as_ref().is_some_and(is_socket) {
                        observations.push(observation(sample.thread(), descriptor, since, file));
                    }
                }
            }
        }
        observations
    }
}
