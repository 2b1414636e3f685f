//! The key `changes` of the JSON document.

use analysis::changes::{ChangeTable, Changes, Estimate, Verdict};
use profile::Notice;
use serde_json::{Value, json};

pub(super) fn changes(changes: &Changes) -> Value {
    let mut object = table(&changes.whole);
    object["event"] = changes.event.name.clone().into();
    object["unit"] = match changes.event.unit.is_nanoseconds() {
        true => "nanoseconds".into(),
        false => "events".into(),
    };
    object["runs"] = json!(changes.runs);
    object["noise"] = match changes.has_spread.contains(&true) {
        true => "runs".into(),
        false => "sampling".into(),
    };
    object["paired"] = changes.is_paired.into();
    object["warnings"] = changes.warnings.iter().map(Notice::to_string).collect();
    if changes.options.by.is_some() {
        let groups = changes.groups.iter().map(|(value, group)| {
            let mut group = table(group);
            group["value"] = value.clone().into();
            group
        });
        object["groups"] = groups.collect();
    }
    object
}

fn table(table: &ChangeTable) -> Value {
    let functions = table.functions.iter().map(|function| {
        let mut object = estimate(&function.estimate);
        object["name"] = function.name.clone().into();
        object["image"] = function.image.to_string_lossy().into();
        if let Some(path) = &function.path {
            object["path"] = json!({ "functions": path.functions, "share": path.share });
        }
        object
    });
    json!({ "total": estimate(&table.total), "functions": Value::from_iter(functions) })
}

pub(super) fn estimate(estimate: &Estimate) -> Value {
    let mut object = json!({
        "before": estimate.before,
        "after": estimate.after,
        "low": estimate.low,
        "high": estimate.high,
        "verdict": estimate.verdict().name(),
    });
    if estimate.verdict() == Verdict::Unclear {
        object["runs_to_settle"] = estimate.runs_to_tell_from(0.0).into();
    }
    object
}
