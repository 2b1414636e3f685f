//! The keys that `--explain` adds to the JSON document.

use analysis::findings::{Explanation, Finding};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct JsonFindings {
    summary: String,
    time_spent: Option<Value>,
    findings: Vec<Value>,
    not_shown: Vec<String>,
}

impl JsonFindings {
    /// `given` are the flags and the words that chose the samples.
    pub fn new(explanation: Explanation, given: &[String]) -> Self {
        // Sums of many small times have meaningless last digits.
        let rounded = |value: f64| (value * 1e6).round() / 1e6;
        let finding = |finding: &Finding| {
            json!({
                "kind": finding.kind.name(),
                "seconds": finding.seconds.map(rounded),
                "share": rounded(finding.share),
                "threads": finding.threads,
                "functions": finding.functions,
                "text": finding.text,
                "next": finding.view.command(given),
            })
        };
        let time_spent = explanation.spent.map(|spent| {
            json!({
                "running": rounded(spent.running),
                "ready": rounded(spent.ready),
                "blocked": rounded(spent.blocked),
                "idle": rounded(spent.idle),
            })
        });
        Self {
            findings: explanation.findings.iter().map(finding).collect(),
            summary: explanation.summary,
            time_spent,
            not_shown: explanation.not_shown,
        }
    }
}
