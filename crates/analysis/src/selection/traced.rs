//! The events of traced calls beside a sampled event.

use profile::{Event, EventId, Profile, Unit};

use super::columns::ColumnKey;
use super::selected::SampleSelection;
use crate::{Capacity, IndexSet, is_traced};

/// The traced events among `columns` for which an output of `capacity` has no room. A sampled event
/// stays before both, and the time of calls before their number.
pub(super) fn crowded_out<'a>(
    profile: &Profile,
    capacity: Capacity,
    columns: impl Iterator<Item = &'a ColumnKey> + Clone,
) -> Vec<EventId> {
    let mut values = columns.clone().map(|column| &column.values);
    let first = values.next();
    let has_room = match capacity {
        Capacity::Everything => true,
        Capacity::OneDimension => values.all(|other| Some(other) == first),
        Capacity::OneEvent => false,
    };
    if has_room {
        return Vec::new();
    }
    let rank = |&event: &EventId| match profile.event(event).unit {
        Unit::Calls => 2,
        Unit::CallTime => 1,
        _ => 0,
    };
    let events = IndexSet::from_iter(columns.map(|column| column.event));
    let best = events.iter().map(rank).min();
    Vec::from_iter(events.into_iter().filter(|event| Some(rank(event)) != best))
}

impl SampleSelection {
    /// Whether there are traced calls with all that their statistics need: both events, and the labels.
    pub fn has_whole_calls(&self) -> bool {
        let is_whole =
            |(_, event): (_, &Event)| !is_traced(event) || self.query.spec.admits_event(event);
        self.columns.iter().any(|column| is_traced(&column.event))
            && self.profile.events().all(is_whole)
            && self.crowded_out.is_empty()
            && self.query.needs_timeline()
    }
}
