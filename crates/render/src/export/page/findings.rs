//! What `--explain` finds in the page's samples, each finding with the choices that show it.

use analysis::Dimension;
use analysis::findings::{Finding, explain};
use serde_json::{Value, json};

use super::cells::seconds;
use crate::export::Export;

/// There are no findings for a comparison, or for groups, whose page cannot choose labels or times.
pub fn findings(export: &Export) -> Option<Value> {
    let ([side], None) = (&export.sides[..], export.group_by()) else {
        return None;
    };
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
