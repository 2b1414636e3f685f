//! The decoders for the records of our own events.

use decode::{Decoder, Dialect, Layout, OpenEvent, Role};
use perf::{Features, Stacks};
use perf_event_open_sys::bindings::perf_event_attr;

use crate::setup::Setup;
use crate::tracing;

/// The decoder of the main rings. It has yet to be given the ids of its sources.
pub(crate) fn of_recording(setup: &Setup) -> Decoder {
    let (main, waits) = (setup.streams(), setup.waits.iter());
    let with_stacks = main
        .iter()
        .chain(waits.clone().flat_map(|waits| waits.with_stacks()));
    let wake_ups = waits.flat_map(|waits| waits.wakings.iter().chain(&waits.arrivals));
    let traced = Vec::from_iter(
        setup
            .trace
            .iter()
            .flat_map(|_| tracing::layouts(setup.stacks)),
    );
    let streams = (with_stacks.map(|stream| (stream, setup.stacks)))
        .chain(wake_ups.map(|stream| (stream, Stacks::None)))
        .chain(traced.iter().map(|(stream, stacks)| (stream, *stacks)));
    let events = streams.map(|(stream, stacks)| {
        let attr = (setup.features).sampling(&stream.encoding, stream.period, stacks);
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
