//! What a sample is filed under, all but its stack and its time. Most samples are of the same
//! thread as the one before, and so skip the search for all this.

use std::sync::Arc;

use profile::{Context, LabelsId, Unplaced};

use super::Counter;
use super::unwinders::Filing;
use crate::batch::KERNEL;
use crate::tasks::App;
use crate::weight::Weight;
use crate::{SampleDetails, SampleRecord};
use unwind::AddressSpace;

/// The fields of a sample that decide its route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RouteKey {
    source: u64,
    pub pid: u32,
    tid: u32,
    cpu: u32,
    details: SampleDetails,
}

impl RouteKey {
    #[inline]
    pub fn of(sample: &SampleRecord<'_>, details: SampleDetails) -> Self {
        Self {
            source: sample.source,
            pid: sample.pid,
            tid: sample.tid,
            cpu: sample.cpu,
            details,
        }
    }
}

#[derive(Debug)]
pub(super) struct Route {
    pub key: RouteKey,
    /// The event that took the sample, and the one that it counts for.
    pub sampler: usize,
    pub event: usize,
    pub context: Context,
    /// Whether the application in `context` is yet to be known.
    pub is_loading: bool,
    pub labels: LabelsId,
    pub weight: Option<Weight>,
    /// `None` if the process is unknown.
    pub space: Option<AddressSpace>,
    /// The same for the threads that unwind, if copied stacks are left to them.
    pub filing: Option<Arc<Filing>>,
}

impl Counter {
    /// Notes that a sample was taken. `None` if it is left out.
    pub(super) fn find_route(&mut self, key: RouteKey) -> Option<Route> {
        let Some(sampler) = self.event_of(key.source) else {
            self.unplaced(0, Unplaced::Other);
            return None;
        };
        self.taken[sampler] += 1;
        // All samples of a wall-clock recording serve its one event.
        let event = sampler.min(self.events.len() - 1);
        // The idle task has no clock, nor has a task outside our pid namespace.
        if (self.wall_clock.as_ref()).is_some_and(|clock| !clock.follows(key.tid)) {
            return None;
        }
        if self.options.sources_overlap {
            let of_thread = self.first_sources.entry(key.tid).or_default();
            if *of_thread.entry((sampler, key.cpu)).or_insert(key.source) != key.source {
                return None;
            }
        }
        let labels = self.labels(event, key)?;
        let process = self.tasks.process(key.pid);
        let (program, is_loading) = match process.map(|process| &process.app) {
            Some(App::Program(code)) => (Some(code), false),
            Some(App::Loading) => (None, true),
            Some(App::Kernel) | None => (None, false),
        };
        let context = Context {
            app: program.map_or(KERNEL, |code| self.batch.image(code)),
            ..self.context(key.pid, key.tid, key.cpu)
        };
        let passed_on = process.filter(|_| !self.unwinders.is_empty() && !is_loading);
        let filing = passed_on.map(|process| Filing {
            event,
            context,
            app: program.cloned(),
            space: process.space.clone(),
            labels: self.batch.tallies[event].profile.labels(labels).clone(),
        });
        Some(Route {
            key,
            sampler,
            event,
            context,
            is_loading,
            labels,
            weight: self.remainders.weight(event, key.tid, key.details.period),
            space: process.map(|process| process.space.clone()),
            filing: filing.map(Arc::new),
        })
    }

    /// `None` if the sample is left out.
    fn labels(&mut self, event: usize, key: RouteKey) -> Option<LabelsId> {
        let (tally, cgroup) = (&mut self.batch.tallies[event], key.details.cgroup);
        match tally.labels.get(&key.tid) {
            Some(&(same, labels)) if same == cgroup => labels,
            _ => {
                let labels = self.owners.labels(key.pid, key.tid, cgroup);
                let labels = labels.map(|labels| tally.profile.add_labels(&labels));
                tally.labels.insert(key.tid, (cgroup, labels));
                labels
            }
        }
    }
}
