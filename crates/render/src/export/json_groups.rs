//! The keys of the JSON document that `time:` and `--by` add.

use analysis::{Group, TimeWindow, by_event};
use serde::Serialize;
use serde_json::{Value, json};

use super::forest::Samples;
use super::groups::ExportGroup;

#[derive(Serialize)]
pub(super) struct JsonGroups {
    pub key: &'static str,
    pub groups: Vec<JsonGroup>,
}

/// Its counts are by event: a column for each thread of each of 200 threads would be mostly zeros.
#[derive(Serialize)]
pub(super) struct JsonGroup {
    #[serde(flatten)]
    identity: Value,
    events: Vec<JsonGroupEvent>,
    pub symbols: Vec<Value>,
}

#[derive(Serialize)]
struct JsonGroupEvent {
    total: u64,
    stacks: Vec<usize>,
    samples: Vec<u64>,
}

impl JsonGroup {
    /// `samples` has those of each event.
    pub fn new(events_of_columns: &[usize], group: &ExportGroup, samples: Vec<Samples>) -> Self {
        let totals = by_event(&group.totals, events_of_columns);
        let events = samples.into_iter().enumerate().map(|(event, samples)| {
            let (stacks, samples) = samples.into_iter().unzip();
            JsonGroupEvent {
                total: totals.get(event),
                stacks,
                samples,
            }
        });
        Self {
            identity: identity(group.group),
            events: events.collect(),
            symbols: Vec::new(),
        }
    }
}

fn identity(group: &Group) -> Value {
    let mut object = json!({ "value": group.value });
    if let Some(name) = &group.name {
        object["name"] = json!(name);
    }
    if let Some(tgid) = group.tgid {
        object["tgid"] = tgid.into();
    }
    if let Some(elapsed) = &group.elapsed {
        object["from"] = in_seconds(elapsed.start).into();
        object["to"] = in_seconds(elapsed.end).into();
    }
    object
}

pub(super) fn time(window: &TimeWindow) -> Value {
    let elapsed = window.elapsed();
    json!({
        "from": in_seconds(elapsed.start),
        "to": in_seconds(elapsed.end),
        "started_ms": window.covered.start / 1_000_000,
        "ended_ms": window.covered.end / 1_000_000,
    })
}

fn in_seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}
