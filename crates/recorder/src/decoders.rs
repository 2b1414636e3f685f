//! The decoders for the records of our own events.

use decode::{Decoder, Dialect, Layout, OpenEvent, Role};
use perf::Features;
use perf_event_open_sys::bindings::perf_event_attr;

use crate::setup::Setup;

/// The decoder of the main rings. It has yet to be given the ids of its sources.
pub(crate) fn of_recording(setup: &Setup) -> Decoder {
    let streams = setup.streams().into_iter().chain(setup.switch_streams());
    let events = streams.map(|stream| {
        let attr = (setup.features).sampling(&stream.encoding, stream.period, setup.stacks);
        (stream.role, Layout::from(&attr))
    });
    decoder(setup.features, events)
}

/// The decoder of rings that only events with the attributes `attr` write to.
pub(crate) fn of_one_event(features: Features, attr: &perf_event_attr) -> Decoder {
    decoder(features, [(Role::Track, Layout::from(attr))])
}

fn decoder(features: Features, events: impl IntoIterator<Item = (Role, Layout)>) -> Decoder {
    let dialect = Dialect {
        marks_execs: features.exec_marks,
        has_build_ids: features.build_ids,
        ..Dialect::default()
    };
    let events = events.into_iter().map(|(role, layout)| OpenEvent {
        role,
        layout,
        sources: Vec::new(),
    });
    Decoder::new(dialect, events.collect()).expect("all our events have their ids in one position")
}
