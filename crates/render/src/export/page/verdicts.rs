//! What `--changes` says of a comparison, for each frame of the page.

use analysis::changes::{ChangeOptions, Changes};
use profile::Notice;
use serde_json::{Value, json};

use crate::export::Export;
use crate::export::json_changes::estimate;

/// The verdicts on the functions' own amounts and on their totals, or why there are none.
pub fn verdicts(export: &Export) -> Option<Value> {
    let pairing = export.pairing.as_ref()?;
    let judge = |inclusive| {
        Changes::new(
            pairing,
            ChangeOptions {
                inclusive,
                ..ChangeOptions::default()
            },
        )
    };
    let (own, total) = match judge(false).and_then(|own| Ok((own, judge(true)?))) {
        Ok(both) => both,
        Err(error) => return Some(json!({ "refusal": error.to_string() })),
    };
    let by_frame = |changes: &Changes| {
        let functions = changes.whole.functions.iter();
        Value::from_iter(functions.filter_map(|function| {
            let frame = export.frames.of_pair(function.pair)?;
            Some((frame.to_string(), estimate(&function.estimate)))
        }))
    };
    Some(json!({
        "runs": own.runs,
        "has_spread": own.has_spread.contains(&true),
        "warnings": Vec::from_iter(own.warnings.iter().map(Notice::to_string)),
        "whole": estimate(&own.whole.total),
        "own": by_frame(&own),
        "total": by_frame(&total),
    }))
}
