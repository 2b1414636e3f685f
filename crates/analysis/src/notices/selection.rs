//! What the selected samples lack: callers, names or lines.

use std::collections::{BTreeMap, BTreeSet};

use profile::Notice;

use crate::{CallerInfo, ColumnCounts, NamedCode, SampleSelection};

/// The share of a column, in percent, from which code without names is worth a notice.
pub(super) const HOT_PERCENT: f64 = 5.0;

/// For an output that shows nothing but stacks, if the profile has none.
pub fn missing_stacks(selection: &SampleSelection) -> Option<Notice> {
    let evidence = format!("{}.", selection.stacks().lack()?);
    Some(Notice::warning(evidence).with_cure("Record with operf --callgraph to see them."))
}

/// For an output that had no room for all events of a traced session.
pub fn crowded_out_events(selection: &SampleSelection) -> Option<Notice> {
    let events = (selection.crowded_out.iter()).map(|&event| selection.profile.event(event));
    let words = BTreeSet::from_iter(events.map(|event| format!("event:{}", event.name)));
    let shown = &selection
        .columns
        .first()
        .filter(|_| !words.is_empty())?
        .event
        .name;
    let cure = format!(
        "For more of the traced calls, give {}.",
        Vec::from_iter(words).join(" or ")
    );
    Some(Notice::note(format!("this output has room only for {shown}.")).with_cure(cure))
}

/// For `--inclusive`, if many stacks were cut short.
pub fn cut_inclusive_counts(selection: &SampleSelection) -> Option<Notice> {
    let notice = Notice::warning(format!(
        "{:.0}% of the stacks were cut short, so the inclusive counts of outer functions are too \
         low.",
        percent_cut(selection)?
    ));
    let mut images = selection.profile.images();
    if !images.any(|(_, image)| image.path.ends_with("libjvm.so")) {
        return Some(notice);
    }
    let cure = "Where they end in Java's methods, start java with -XX:+PreserveFramePointer.";
    Some(
        Notice {
            evidence: notice.evidence + "\n",
            ..notice
        }
        .with_cure(cure),
    )
}

/// For a file of whole stacks, if many were cut short.
pub fn cut_totals(selection: &SampleSelection) -> Option<Notice> {
    Some(Notice::advice(format!(
        "{:.0}% of the stacks lack their outer frames, so the totals of outer functions are too \
         low.",
        percent_cut(selection)?
    )))
}

fn percent_cut(selection: &SampleSelection) -> Option<f64> {
    let percent = 100.0 * selection.share_of_cut_stacks();
    (selection.stacks() == CallerInfo::Recorded && percent >= 1.0).then_some(percent)
}

/// For each image in which much time has no name, or no line, what to install.
pub fn missing_debug_info(code: &NamedCode, needs_lines: bool) -> impl Iterator<Item = Notice> {
    let mut totals = ColumnCounts::default();
    let mut wanting = BTreeMap::new();
    for (sample, function) in code.samples_of(&code.selection.whole) {
        totals.add(sample.column, sample.count);
        if needs_lines || function.symbols().is_unnamed(&function.symbol) {
            let (_, counts) = wanting
                .entry(function.image)
                .or_insert((function, ColumnCounts::default()));
            counts.add(sample.column, sample.count);
        }
    }
    let hot = wanting
        .into_values()
        .filter(move |(_, counts)| counts.reaches(HOT_PERCENT, &totals));
    hot.map(|(function, _)| function.symbols())
        .filter(|symbols| !symbols.has_debug_info())
        .filter_map(|symbols| symbols.debuginfo_hint())
}
