//! What `--changes` says of a comparison, for each frame of the page.

use analysis::changes::{ChangeOptions, Changes};
use serde_json::{Value, json};

use crate::export::Export;
use crate::export::json_changes::estimate;

/// The verdicts on the functions' own amounts and on their totals, or why there are none.
pub fn of(export: &Export) -> Option<Value> {
    let ([before, after], Some(demangling)) = (&export.sides[..], export.paired_by) else {
        return None;
    };
    let judge = |inclusive| {
        let options = ChangeOptions {
            inclusive,
            demangling,
            ..ChangeOptions::default()
        };
        Changes::new([before.code, after.code], options)
    };
    let (own, total) = match judge(false).and_then(|own| Ok((own, judge(true)?))) {
        Ok(both) => both,
        Err(error) => return Some(json!({ "refusal": error.to_string() })),
    };
    let by_frame = |changes: &Changes| {
        let functions = changes.whole.functions.iter();
        Value::from_iter(functions.map(|function| {
            let frame = export.frames.of_pair(function.pair);
            (frame.to_string(), estimate(&function.estimate))
        }))
    };
    Some(json!({
        "runs": own.runs,
        "has_spread": own.has_spread.contains(&true),
        "warnings": own.warnings,
        "whole": estimate(&own.whole.total),
        "own": by_frame(&own),
        "total": by_frame(&total),
    }))
}
