//! Keeps a process's probes in place while its threads and children come and go.
//!
//! The kernel leaves a probe in a process while one of the probe's events was made for a living task
//! of that process. But at a switch between tasks with inherited events, it may just swap their
//! events. When one of the tasks exits, the other has only events that were made for a dead task,
//! and loses its probes for good.

use std::collections::{HashMap, HashSet};
use std::os::fd::AsFd;

use events::Encoding;
use perf_event_open_sys::bindings::{PERF_SAMPLE_READ, PERF_TYPE_TRACEPOINT, perf_event_attr};

use super::{Sampler, Target};
use crate::descriptor::Descriptor;
use crate::{Error, Features, Ring, RingHandle, attributes};

/// Since Linux 6.12, one inherited event of a certain kind forbids all swaps. Before that, each
/// process is [held](Self::hold) as soon as it is born.
#[derive(Debug)]
pub struct ProbeKeeper {
    tracepoints: Vec<u64>,
    features: Features,
    /// The rings that tell of forks and exits. There are none where swaps can be forbidden.
    rings: Vec<RingHandle>,
    /// What each task of the sampler passes on to those that it starts.
    inherited: HashMap<u32, Vec<Descriptor>>,
    held: HashMap<u32, Vec<Descriptor>>,
}

impl ProbeKeeper {
    /// Also returns the rings whose forks the caller must answer at once, if there are any.
    pub fn new(
        tracepoints: Vec<u64>,
        features: Features,
        cpus: &[u32],
    ) -> Result<(Self, Vec<Ring>), Error> {
        let forbids_swaps = Descriptor::open(against_swaps(features), Some(0), None).is_ok();
        let cpus = cpus.iter().filter(|_| !forbids_swaps);
        let rings = cpus.map(|&cpu| Ring::for_alerts(cpu, features));
        let rings = rings.collect::<Result<Vec<_>, _>>()?;
        let keeper = Self {
            tracepoints,
            features,
            rings: rings.iter().map(Ring::handle).collect(),
            inherited: HashMap::new(),
            held: HashMap::new(),
        };
        Ok((keeper, rings))
    }

    /// The attributes of the events that write to the rings.
    pub fn tracking_forks(features: Features) -> perf_event_attr {
        let mut attr = features.silent();
        attr.set_inherit(1);
        attr.set_task(1);
        attr
    }

    /// Keeps the probes of the tasks that `sampler` has now, and of all that those start.
    pub fn cover<Role>(&mut self, sampler: &Sampler<Role>) -> Result<(), Error> {
        let tasks = HashSet::<u32>::from_iter(sampler.tasks.iter().filter_map(|&(_, task)| task));
        self.inherited.retain(|task, _| tasks.contains(task));
        for &(target, task) in &sampler.tasks {
            let (Target::Child { pid, .. } | Target::Process(pid), Some(task)) = (target, task)
            else {
                continue;
            };
            if self.inherited.contains_key(&task) {
                continue;
            }
            let events = match self.open_inherited(task) {
                Err(error) if error.is_task_gone() => Vec::new(),
                events => events?,
            };
            self.inherited.insert(task, events);
            if !self.rings.is_empty() {
                self.hold(pid)?;
            }
        }
        Ok(())
    }

    fn open_inherited(&self, task: u32) -> Result<Vec<Descriptor>, Error> {
        if self.rings.is_empty() {
            return Ok(vec![Descriptor::open(
                against_swaps(self.features),
                Some(task),
                None,
            )?]);
        }
        let open = |ring: &RingHandle| {
            let attr = Self::tracking_forks(self.features);
            let event = Descriptor::open(attr, Some(task), Some(ring.cpu))?;
            event.write_to(ring.owner.as_fd())?;
            event.switch(true).map(|()| event)
        };
        self.rings.iter().map(open).collect()
    }

    /// Gives the process `pid` an event of each probe that is not inherited, and so never swapped.
    /// That also brings back probes which it has lost.
    pub fn hold(&mut self, pid: u32) -> Result<(), Error> {
        if self.held.contains_key(&pid) {
            return Ok(());
        }
        let open = |&config| {
            let encoding = Encoding {
                pmu: PERF_TYPE_TRACEPOINT,
                config,
                ..Encoding::default()
            };
            Descriptor::open(attributes::counting(&encoding), Some(pid), None)
        };
        match self.tracepoints.iter().map(open).collect::<Result<_, _>>() {
            Err(error) if error.is_task_gone() => {}
            events => _ = self.held.insert(pid, events?),
        }
        Ok(())
    }

    /// Forgets a process that has ended.
    pub fn release(&mut self, pid: u32) {
        self.held.remove(&pid);
    }
}

/// An inherited event whose samples would hold its task's own count must stay with that task.
fn against_swaps(features: Features) -> perf_event_attr {
    let mut attr = features.silent();
    attr.sample_type |= u64::from(PERF_SAMPLE_READ);
    attr.set_inherit(1);
    attr
}

impl<Role: Copy + Eq> Sampler<Role> {
    /// Closes the events of the running processes that were added, unless they are `kept`. What
    /// such a process has started loses the events too.
    pub fn retain_processes(&mut self, kept: impl Fn(u32) -> bool) {
        let goes = |&mut (target, _): &mut _| matches!(target, Target::Process(pid) if !kept(pid));
        let tasks = HashSet::<_>::from_iter(self.tasks.extract_if(.., goes).map(|(_, task)| task));
        for event in Vec::from_iter(
            self.opened
                .extract_if(.., |event| tasks.contains(&event.task)),
        ) {
            self.close(event);
        }
    }
}
