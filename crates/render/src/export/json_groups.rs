//! The keys of the JSON document that `time:` and `--by` add.

use analysis::view::CallStats;
use analysis::{ColumnCounts, GroupKey, TimeWindow};
use serde::Serialize;
use serde_json::{Value, json};

use super::forest::StackCounts;
use super::json_rows::JsonRow;

#[derive(Serialize)]
pub(super) struct JsonGroups {
    pub key: &'static str,
    pub groups: Vec<JsonGroup>,
}

/// A group's counts are by event: a column for each thread of each of 200 threads would be mostly zeros.
#[derive(Serialize)]
pub(super) struct JsonGroup {
    #[serde(flatten)]
    identity: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Value>,
    events: Vec<JsonGroupEvent>,
    symbols: Vec<JsonRow>,
}

#[derive(Serialize)]
struct JsonGroupEvent {
    total: u64,
    stacks: Vec<usize>,
    samples: Vec<u64>,
}

impl JsonGroup {
    /// `totals` and `samples` have the counts of each event.
    pub fn new(
        key: &GroupKey,
        name: Option<&str>,
        calls: Option<&CallStats>,
        totals: &ColumnCounts,
        samples: Vec<StackCounts>,
        symbols: Vec<JsonRow>,
    ) -> Self {
        let events = samples.into_iter().enumerate().map(|(event, samples)| {
            let (stacks, samples) = samples.into_iter().unzip();
            JsonGroupEvent {
                total: totals.get(event),
                stacks,
                samples,
            }
        });
        Self {
            identity: identity(key, name),
            calls: calls.map(call_stats),
            events: events.collect(),
            symbols,
        }
    }
}

fn identity(key: &GroupKey, name: Option<&str>) -> Value {
    let mut object = json!({ "value": key.value.to_string() });
    if let Some(name) = name {
        object["name"] = json!(name);
    }
    if let Some(tgid) = key.process {
        object["tgid"] = tgid.into();
    }
    if let Some(elapsed) = key.elapsed() {
        object["from"] = in_seconds(elapsed.start).into();
        object["to"] = in_seconds(elapsed.end).into();
    }
    if let analysis::Value::Latency(bucket) = key.value {
        object["from_ns"] = bucket.nanoseconds().start.into();
        object["to_ns"] = bucket.nanoseconds().end.into();
    }
    object
}

fn call_stats(stats: &CallStats) -> Value {
    json!({
        "count": stats.all.calls,
        "errors": stats.errors,
        "total_ns": stats.nanoseconds(),
        "median_ns": stats.percentile(50),
        "p99_ns": stats.percentile(99),
        "longest_ns": stats.longest,
    })
}

pub(super) fn time(window: &TimeWindow) -> Value {
    let elapsed = window.elapsed();
    let mut object = json!({
        "from": in_seconds(elapsed.start),
        "to": in_seconds(elapsed.end),
        "started_ms": window.covered.start / 1_000_000,
        "ended_ms": window.covered.end / 1_000_000,
    });
    if !window.gaps.is_empty() {
        let since_start = |time: u64| in_seconds(time.saturating_sub(window.recorded.start));
        let gaps = window.gaps.iter();
        object["gaps"] = gaps
            .map(|gap| json!({ "from": since_start(gap.start), "to": since_start(gap.end) }))
            .collect();
    }
    object
}

fn in_seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}
