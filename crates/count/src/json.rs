//! Counts as JSON: one line for each block. docs/counting.md describes the keys.

use serde_json::{Value, json};

use crate::block::{Block, TimeSpan};
use crate::table::CountTable;

pub fn block(table: &CountTable, block: &Block) -> String {
    let id_key = table
        .id_title
        .map(|title| if title == "CPU" { "cpu" } else { "tid" });
    let with_id = |mut object: Value, id: Option<u32>| {
        if let Some(key) = id_key {
            object[key] = id.into();
        }
        object
    };
    let events = block.rows.iter().map(|row| {
        let object = json!({
            "name": row.label,
            "count": row.scaled().map(|count| count.round() as u64),
            "share_counted": row.running_share(),
            "deviation": row.deviation,
        });
        with_id(object, row.id)
    });
    let mut document = json!({
        "subject": table.subject,
        "runs": block.runs,
        "elapsed_seconds": block.elapsed.as_secs_f64(),
        "events": Value::from_iter(events),
    });
    if let TimeSpan::Interval { ended, .. } = block.span {
        document["ended_ms"] = json!(ended.as_millis() as u64);
    }
    if !block.figures.is_empty() {
        let figures = block.figures.iter().map(|figure| {
            let object = json!({
                "name": figure.kind.name,
                "value": figure.value,
                "deviation": figure.deviation,
                "counted_apart": figure.is_counted_apart,
            });
            with_id(object, figure.id)
        });
        document["summary"] = figures.collect();
    }
    format!("{document}\n")
}
