//! The keys of the JSON document that `time:` and `--by` add.

use serde::Serialize;
use serde_json::{Value, json};

use super::event::events_of_columns;
use super::forest::Samples;
use super::groups::ExportGroup;
use crate::view::SymbolList;
use crate::{ColumnCounts, Group, SampleSelection, TimeWindow};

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

impl SymbolList<'_> {
    /// Gives the list a column for each of the [`events`](super::events) of `selection`, in place of
    /// that selection's columns.
    pub fn sum_by_event(&mut self, selection: &SampleSelection) {
        let events = events_of_columns(selection);
        let of_rows = self.rows.iter_mut().flat_map(|row| {
            let of_details = row.details.iter_mut().map(|detail| &mut detail.counts);
            of_details
                .chain(&mut row.inclusive)
                .chain([&mut row.counts])
        });
        for counts in of_rows.chain([&mut self.totals]) {
            *counts = by_event(counts, &events);
        }
    }
}

fn by_event(counts: &ColumnCounts, events_of_columns: &[usize]) -> ColumnCounts {
    let mut sums = ColumnCounts::default();
    (counts.iter()).for_each(|(column, count)| sums.add(events_of_columns[column], count));
    sums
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
