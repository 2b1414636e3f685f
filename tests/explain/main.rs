//! `--explain`: each rule on a profile whose truth is exact, and on a recorded program.

mod conditions;
mod made_up;
mod real;
mod recorded;
mod rules;

use serde_json::Value;
use test_support::Scratch;

/// What a program with no planted cause may truly be told.
const KINDS_OF_A_HEALTHY_RUN: [&str; 1] = ["code"];

#[derive(Debug)]
struct Finding {
    kind: String,
    seconds: f64,
    text: String,
    next: String,
}

/// The JSON of `opreport --explain`.
#[derive(Debug)]
struct Explained {
    summary: String,
    findings: Vec<Finding>,
    not_shown: String,
}

impl Explained {
    /// Also checks that each finding's command runs, and prints something.
    fn of(scratch: &Scratch, words: &str) -> Self {
        let json = scratch.sh(&format!("opreport --explain --format=json {words}"));
        let explained = Self::from_json(&serde_json::from_str(&json.stdout).unwrap());
        for finding in &explained.findings {
            assert_ne!(scratch.sh(&finding.next).stdout, "", "{finding:?}");
        }
        explained
    }

    fn from_json(json: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let finding = |finding: &Value| Finding {
            kind: text(&finding["kind"]),
            seconds: finding["seconds"].as_f64().unwrap(),
            text: text(&finding["text"]),
            next: text(&finding["next"]),
        };
        Self {
            summary: text(&json["summary"]),
            findings: Vec::from_iter(json["findings"].as_array().unwrap().iter().map(finding)),
            not_shown: json["not_shown"].to_string(),
        }
    }

    fn kinds(&self) -> Vec<&str> {
        Vec::from_iter(self.findings.iter().map(|finding| finding.kind.as_str()))
    }

    /// The finding of that `kind`, whose text must have all `parts`.
    #[track_caller]
    fn expect(&self, kind: &str, parts: &[&str]) -> &Finding {
        let found = self.findings.iter().find(|finding| finding.kind == kind);
        let found = found.filter(|finding| parts.iter().all(|part| finding.text.contains(part)));
        found.unwrap_or_else(|| panic!("no {kind} with {parts:?} in {self:#?}"))
    }
}
