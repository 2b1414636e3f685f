//! Keeps the probes of traced functions in the target's processes, and in no others.

use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use decode::{Change, Decoder, Record, Role, raw_records};
use perf::{Features, ProbeKeeper, Ring, RingHandle, Rings, Sampler};
use profile::Notice;

use super::members::Members;
use super::plan::Probes;
use crate::error::spawn;
use crate::mutex::lock;
use crate::{Error, Result, Scope, decoders};

/// The samplers of the probes' calls and of their stacks.
pub(super) type ProbeSamplers<'a> = [&'a Mutex<Sampler<Role>>; 2];

struct Shared {
    keeper: ProbeKeeper,
    /// Why a process may lack its probes.
    failure: Option<perf::Error>,
}

pub(super) struct ProbedTasks {
    shared: Arc<Mutex<Shared>>,
    /// `None` unless the target is a cgroup.
    members: Option<Mutex<Members>>,
    rings: [Vec<RingHandle>; 2],
    /// The thread that answers forks, and the pipe whose closing ends it.
    fork_watch: Option<(JoinHandle<()>, PipeWriter)>,
}

impl ProbedTasks {
    /// For a cgroup the `samplers` are empty, and get its members here.
    pub fn start(
        probes: &Probes,
        scope: &Scope,
        samplers: ProbeSamplers<'_>,
        rings: &[Rings; 2],
        features: Features,
    ) -> Result<Self> {
        let tracepoints = [&probes.entries[..], &probes.returns].concat();
        let rings = rings.each_ref().map(Rings::handles);
        let cpus = Vec::from_iter(rings[0].iter().map(RingHandle::cpu));
        let (mut keeper, alerts) = ProbeKeeper::new(tracepoints, features, &cpus)?;
        keeper.cover(&lock(samplers[0]))?;
        let failure = None;
        let mut tasks = Self {
            shared: Arc::new(Shared { keeper, failure }.into()),
            members: scope
                .cgroup()
                .map(|cgroup| Members::of(cgroup.clone()).into()),
            rings,
            fork_watch: None,
        };
        if !alerts.is_empty() {
            let (ended, running) = std::io::pipe().map_err(Error::Threads)?;
            let decoder = decoders::of_one_event(features, &ProbeKeeper::tracking_forks(features));
            let shared = tasks.shared.clone();
            let thread = spawn("forks", move || {
                answer_forks(alerts, decoder, &ended, &shared)
            })?;
            tasks.fork_watch = Some((thread, running));
        }
        tasks.follow(samplers, false);
        let failure = lock(&tasks.shared).failure.take();
        failure.map_or(Ok(tasks), |error| Err(error.into()))
    }

    /// Opens the probes in the processes that have joined the cgroup. Returns whether there are
    /// new sources.
    pub fn follow(&self, samplers: ProbeSamplers<'_>, is_sampling: bool) -> bool {
        let Some(mut members) = self.members.as_ref().map(lock) else {
            return false;
        };
        let Some(newcomers) = members.look() else {
            return false;
        };
        let update = || {
            for (sampler, rings) in samplers.iter().zip(&self.rings) {
                let mut sampler = lock(sampler);
                sampler.add_processes(&[], || newcomers.clone(), rings)?;
                if is_sampling {
                    sampler.resume()?;
                }
                sampler.retain_processes(|pid| members.needs_events_of(pid));
            }
            let calls = lock(samplers[0]);
            lock(&self.shared).keeper.cover(&calls)
        };
        if let Err(error) = update() {
            lock(&self.shared).failure = Some(error);
        }
        members.note_opened(&newcomers, is_sampling);
        !newcomers.is_empty()
    }

    pub fn has_members(&self) -> bool {
        self.members.is_some()
    }

    pub fn warnings(&self) -> Vec<Notice> {
        let failure = (lock(&self.shared).failure.as_ref()).map(|cause| {
            Notice::warning(format!(
                "the traced functions of some processes were not counted: {cause}"
            ))
        });
        let late = self
            .members
            .as_ref()
            .and_then(|members| lock(members).warning());
        failure.into_iter().chain(late).collect()
    }
}

impl Drop for ProbedTasks {
    /// The probes can be removed only once the thread has let go of their events.
    fn drop(&mut self) {
        if let Some((thread, running)) = self.fork_watch.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}

fn answer_forks(
    mut rings: Vec<Ring>,
    mut decoder: Decoder,
    ended: &PipeReader,
    shared: &Mutex<Shared>,
) {
    perf::ask_to_preempt();
    while !host::is_readable(ended.as_fd()) {
        let descriptors = rings.iter().map(Ring::as_fd).chain([ended.as_fd()]);
        if host::wait_for_any(descriptors, None).is_err() {
            return;
        }
        let bytes = rings
            .iter_mut()
            .flat_map(|ring| ring.drain(|parts| parts.concat()));
        let (bytes, mut shared) = (Vec::from_iter(bytes), lock(shared));
        for raw in raw_records(&bytes) {
            let Record::Change { thread, change, .. } = decoder.decode(raw, 0) else {
                continue;
            };
            match change {
                // The parent's own birth may have been lost from a full ring.
                Change::Fork { parent } => {
                    let held = [thread.pid, parent.pid].map(|pid| shared.keeper.hold(pid));
                    if let Some(error) = held.into_iter().find_map(Result::err) {
                        shared.failure = Some(error);
                    }
                }
                Change::Exit if thread.pid == thread.tid => shared.keeper.release(thread.pid),
                _ => {}
            }
        }
    }
}
