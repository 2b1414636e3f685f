//! What `--explain` finds in the page's samples, each finding with the choices that show it.

use analysis::Dimension;
use analysis::findings::{Finding, explain};
use serde_json::{Value, json};

use super::cells::seconds;
use crate::export::Export;

/// The findings take about 150 bytes for each node of the profile's tree of stacks, which is several
/// times what the rest of the page takes.
const MOST_NODES: usize = 250_000;
const TOO_LARGE: &str = "This profile has too many distinct stacks for the page to hold its findings. \
                         opreport --explain prints them.";

/// There are no findings for a comparison, or for groups, whose page cannot choose labels or times.
pub fn findings(export: &Export) -> Option<Value> {
    let ([side], None) = (&export.sides[..], export.group_by()) else {
        return None;
    };
    if side.code.selection.profile.stacks.id_count() > MOST_NODES {
        return Some(json!({ "summary": TOO_LARGE, "findings": [], "not_shown": [] }));
    }
    let finding = |finding: &Finding| {
        let view = &finding.view;
        let event = |name: &String| side.events.iter().position(|event| event.name == *name);
        let labels = (view.labels.iter()).map(|(key, values)| (key.name(), values.clone()));
        json!({
            "title": finding.kind.title(),
            "text": finding.text,
            "event": view.event.as_ref().and_then(event),
            "labels": Value::from_iter(labels),
            "seconds": view.time.clone().map(seconds),
            "frame": view.function.map(|id| export.frames.of_function(0, id)),
            "by": view.by.map(Dimension::name),
        })
    };
    let explanation = explain(side.code);
    Some(json!({
        "summary": explanation.summary,
        "findings": Value::from_iter(explanation.findings.iter().map(finding)),
        "not_shown": explanation.not_shown,
    }))
}
