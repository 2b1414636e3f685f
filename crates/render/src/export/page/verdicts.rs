//! What `--changes` says of a comparison, for each frame of the page.

use analysis::changes::{ChangeOptions, Changes, Estimate};
use profile::Notice;
use serde_json::{Value, json};

use crate::export::Export;
use crate::export::json_changes::estimate;

/// A function with this share of both sides stands for the whole program.
const NEARLY_ALL: f64 = 0.95;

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
            let judged = sharpened(function.estimate, &changes.whole.total);
            Some((frame.to_string(), estimate(&judged)))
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

/// Each function is judged more strictly than the total, since there are many. For one such as `main`
/// the total's interval holds too, once it is widened by the change outside the function.
fn sharpened(mut function: Estimate, total: &Estimate) -> Estimate {
    if function.before >= NEARLY_ALL * total.before && function.after >= NEARLY_ALL * total.after {
        let outside = total.change() - function.change();
        function.low = function.low.max(total.low - outside - outside.abs());
        function.high = function.high.min(total.high - outside + outside.abs());
    }
    function
}
