//! The ways in which a comparison can mislead.

use std::collections::BTreeSet;

use profile::{Notice, Run};

use crate::SampleSelection;

/// Totals that differ by more than this share make a comparison of shares misleading.
const MUCH: f64 = 0.1;

/// Points from a comparison of shares to `--changes`, if the shares hide a change of the total.
pub fn changed_total(before: &SampleSelection, after: &SampleSelection) -> Option<Notice> {
    let [before, after] = [before, after].map(|side| {
        let event = |column: usize| &side.columns[column].event;
        let samples = (side.samples.iter()).filter(|s| event(s.column).name == event(0).name);
        let amounts = samples.map(|s| s.count as f64 * event(s.column).count.max(1) as f64);
        amounts.sum::<f64>() / side.profile.runs.len().max(1) as f64
    });
    let growth = after / before - 1.0;
    (growth.abs() > MUCH).then(|| {
        let percent = 100.0 * growth;
        Notice::advice(format!(
            "The total changed by {percent:+.0}%, which moves every function's share."
        ))
        .with_cure("opreport --changes compares amounts.")
    })
}

/// The ways in which the runs of the two sides are not alike.
pub(crate) fn unlike_sides(sides: [(&SampleSelection, &[&Run]); 2]) -> Vec<Notice> {
    let mut notices = Vec::new();
    let columns = sides.iter().flat_map(|(side, _)| side.columns.iter());
    let counts = BTreeSet::from_iter(columns.map(|column| column.event.count));
    if counts.len() > 1 {
        let counts = Vec::from_iter(counts.iter().map(u64::to_string)).join(" and ");
        let evidence = format!(
            "the runs were sampled at different counts ({counts}), so they are not alike: \
             sampling more often makes the same work take longer."
        );
        let cure = "Record both sides with operf --repeat, or with the same --events.";
        notices.push(Notice::warning(evidence).with_cure(cure));
    }
    for ((_, runs), which) in sides.iter().zip(["first", "second"]) {
        let commands = BTreeSet::from_iter(runs.iter().filter_map(|run| run.command.as_deref()));
        if commands.len() > 1 {
            let commands = Vec::from_iter(commands).join(", ");
            notices.push(Notice::warning(format!(
                "the runs of the {which} profile are taken as repeats, but are of {commands}."
            )));
        }
    }
    notices
}
