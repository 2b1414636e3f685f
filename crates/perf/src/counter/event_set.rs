//! Events that are counted together, some of them in groups.

use events::Encoding;
use perf_event_open_sys::bindings::perf_event_attr;

use crate::descriptor::Descriptor;
use crate::{Error, attributes};

/// Events to count, each with its encoding for each PMU that has it.
#[derive(Clone, Debug, Default)]
pub struct EventSet {
    pub events: Vec<Vec<Encoding>>,
    /// The positions of the events that join the group of the one before. Where counters are
    /// shared, the two then count the very same instructions.
    pub followers: Vec<usize>,
}

impl EventSet {
    pub fn new(events: Vec<Vec<Encoding>>) -> Self {
        let followers = Vec::new();
        Self { events, followers }
    }

    /// The descriptors of each event, for those of its PMUs that are `wanted`.
    pub(super) fn open(
        &self,
        wanted: impl Fn(&Encoding) -> bool,
        open: impl Fn(perf_event_attr, Option<&Descriptor>) -> Result<Descriptor, Error>,
    ) -> Result<Vec<Vec<Descriptor>>, Error> {
        let pmus = |event: usize| self.events[event].iter().filter(|pmu| wanted(pmu));
        let mut opened = Vec::<Vec<Descriptor>>::new();
        for event in 0..self.events.len() {
            // On a hybrid CPU, each kind of core has a group of its own.
            let leader = |pmu: &Encoding| {
                let before = event
                    .checked_sub(1)
                    .filter(|_| self.followers.contains(&event))?;
                Some(&opened[before][pmus(before).position(|other| other.cpus == pmu.cpus)?])
            };
            let descriptors = pmus(event).map(|pmu| open(attributes::counting(pmu), leader(pmu)));
            opened.push(descriptors.collect::<Result<_, _>>()?);
        }
        Ok(opened)
    }
}
