//! What the JSON document says about a recording: its runs, its books and its events.

use analysis::event_title;
use profile::{Books, Event, Run, Unplaced};
use serde_json::{Map, Value, json};

pub(super) fn run(run: &Run) -> Value {
    const NANOSECONDS_PER_MS: u64 = 1_000_000;
    let settings = run.settings().into_iter();
    json!({
        "host": run.host,
        "started_ms": run.started / NANOSECONDS_PER_MS,
        "ended_ms": run.ended / NANOSECONDS_PER_MS,
        "finished": run.finished,
        "settings": Map::from_iter(settings.map(|(name, value)| (name.to_owned(), json!(value)))),
    })
}

pub(super) fn books(books: &Books) -> Value {
    let unplaced = |reason| books.unplaced.get(&reason).copied().unwrap_or(0);
    json!({
        "received": books.received,
        "unplaced": {
            "no_mapping": unplaced(Unplaced::NoMapping),
            "task_unknown": unplaced(Unplaced::TaskUnknown),
            "guest_mode": unplaced(Unplaced::GuestMode),
            "other": unplaced(Unplaced::Other),
        },
        "lost_by_kernel": books.lost_by_kernel,
        "driver_overflows": books.driver_overflows,
        "throttled": books.throttled,
    })
}

pub(super) fn event(event: &Event) -> Value {
    json!({
        "title": event_title(event),
        "name": event.name,
        "count": event.count,
        "unit": if event.unit.is_nanoseconds() { "nanoseconds" } else { "events" },
        "unit_mask": event.unit_mask,
        "description": event.description,
        "stands_in_for": event.stands_in_for,
        "kernel": !event.excludes_kernel,
        "user": !event.excludes_user,
        "processor": event.cpu.name,
    })
}
