//! Events that are counted together, some of them in groups.

use events::Encoding;
use perf_event_open_sys::bindings::perf_event_attr;

use crate::attributes;
use crate::descriptor::Descriptor;
use crate::error::Error;

/// An event to count.
#[derive(Clone, Debug)]
pub struct CountedEvent {
    /// An encoding for each PMU that has the event.
    pub encodings: Vec<Encoding>,
    /// Whether the event is to join the group of the event before it. Where counters are shared,
    /// the two then count the very same instructions.
    pub joins_previous: bool,
}

/// The descriptors of one event.
#[derive(Debug, Default)]
pub(super) struct OpenEvent {
    /// One for each PMU that has the event.
    pub pmus: Vec<Descriptor>,
    /// Whether the event was to join a group, and is counted alone on some PMU.
    pub is_outside_group: bool,
}

/// Opens each event on those of its PMUs that are `wanted`. `open` takes the group's leader.
pub(super) fn open_events(
    events: &[CountedEvent],
    wanted: impl Fn(&Encoding) -> bool,
    open: impl Fn(perf_event_attr, Option<&Descriptor>) -> Result<Descriptor, Error>,
) -> Result<Vec<OpenEvent>, Error> {
    let encodings = |event: usize| events[event].encodings.iter().filter(|pmu| wanted(pmu));
    let mut opened = Vec::<OpenEvent>::new();
    for (position, event) in events.iter().enumerate() {
        let previous = position.checked_sub(1).filter(|_| event.joins_previous);
        let mut new = OpenEvent::default();
        for encoding in encodings(position) {
            let attr = attributes::counting(encoding);
            // On a hybrid CPU, each kind of core has a group of its own.
            let leader = previous.and_then(|previous| {
                let pmu = encodings(previous).position(|other| other.cpus == encoding.cpus)?;
                Some(&opened[previous].pmus[pmu])
            });
            // The kernel refuses a group whose events cannot have counters at once. POWER9, for
            // one, has both branch events on the same counter.
            let in_group = leader.and_then(|leader| open(as_member(attr), Some(leader)).ok());
            new.is_outside_group |= event.joins_previous && in_group.is_none();
            new.pmus
                .push(in_group.map_or_else(|| open(attr, None), Ok)?);
        }
        opened.push(new);
    }
    Ok(opened)
}

/// A member that is enabled counts whenever its leader does. A disabled one would never begin before
/// Linux 3.3, where an exec enables only the leaders.
fn as_member(mut attr: perf_event_attr) -> perf_event_attr {
    attr.set_disabled(0);
    attr
}
