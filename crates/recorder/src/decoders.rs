//! The decoders for the records of our own events.

use decode::{Decoder, Dialect, Layout, OpenEvent, Role};
use perf::Features;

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

/// The decoder of the rings that have only mappings.
pub(crate) fn of_mappings(features: Features) -> Decoder {
    let layout = Layout::from(&features.tracking_mappings());
    decoder(features, [(Role::Track, layout)])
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
