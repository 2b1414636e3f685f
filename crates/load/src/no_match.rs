//! The errors for when there is nothing to report. They list what the sessions do hold.

use std::collections::{BTreeMap, BTreeSet};

use analysis::{Dimension, Specification};
use profile::{Notice, Profile};
use sampledb::{Session, SessionStore};

use crate::{Error, hints, notices};

const MOST_LISTED: usize = 12;

/// The error for a specification that names no session, because of `cause`.
pub(super) fn no_sessions(cause: &str, locations: &[SessionStore]) -> Error {
    let lines = Vec::from_iter(locations.iter().map(sessions_line));
    Error::NoSession(format!("{cause}\n{}", lines.join("\n")))
}

/// The error for `sessions` that hold no sample at all.
pub(super) fn no_samples(sessions: &[Session], locations: &[SessionStore]) -> Error {
    let mut lines = Vec::new();
    for Session { path, profile, .. } in sessions {
        let shown = path.display();
        lines.push(match profile.events().next() {
            Some(_) if !profile.runs.is_empty() => format!(
                "{shown} holds a run with no samples of {}.\n{}",
                listed(
                    profile
                        .events()
                        .map(|(_, e)| format!("{}:{}", e.name, e.count))
                ),
                likely_cause(profile)
            ),
            _ if path.exists() => match hints::unless_session(path) {
                Some(hint) => format!("{shown} holds no samples. {hint}"),
                None => format!("{shown} holds no samples."),
            },
            _ => format!("{shown} does not exist."),
        });
    }
    lines.extend(locations.iter().map(sessions_line));
    Error::NoSamples(format!(
        "No sample found: Please specify a session containing \nsample data.\n{}",
        lines.join("\n")
    ))
}

fn likely_cause(empty: &Profile) -> String {
    match empty.runs.iter().find_map(|run| run.not_profiled.as_ref()) {
        Some(processes) => format!(
            "The process did little itself, and these were not profiled: {processes}.\n\
             Give operf --children to profile them too."
        ),
        None => "The run was too short or idle: profile more work, or give operf --events with \
                 a smaller count."
            .to_owned(),
    }
}

/// The error for `profiles` that hold samples, of which the specification selects none.
pub(super) fn too_strict(
    spec: &Specification,
    group_by: Option<Dimension>,
    profiles: &[&Profile],
    locations: &[SessionStore],
) -> Error {
    let mut events = BTreeSet::new();
    let mut images = BTreeMap::<_, u64>::new();
    let mut separated = BTreeMap::<_, BTreeSet<_>>::new();
    for profile in profiles {
        let mut by_image = vec![0u64; profile.images().len()];
        let mut contexts = BTreeSet::new();
        for sample in profile.samples() {
            contexts.insert(sample.context);
            for image in [sample.context.app, sample.leaf.image] {
                let count = &mut by_image[image.0 as usize];
                *count = count.saturating_add(sample.count);
            }
        }
        for ((_, image), count) in profile.images().zip(by_image).filter(|&(_, n)| n > 0) {
            let most = images.entry(&image.path).or_default();
            *most = count.max(*most);
        }
        for context in contexts {
            let event = profile.event(context.event);
            let (name, count, mask) = (&event.name, event.count, event.unit_mask);
            events.insert(format!("event:{name} count:{count} unit-mask:{mask:#x}"));
            for id in Dimension::IDS {
                separated
                    .entry(id.name())
                    .or_default()
                    .extend(id.id_in(context));
            }
        }
    }
    let mut images: Vec<_> = images.into_iter().collect();
    images.sort_by_key(|&(_, count)| std::cmp::Reverse(count));

    let mut lines =
        vec!["error: no sample files found: profile specification too strict ?".to_owned()];
    lines.extend(locations.iter().map(sessions_line));
    lines.push(format!("Events: {}", listed(events.into_iter())));
    let paths = images.iter().map(|(path, _)| path.display().to_string());
    lines.push(format!(
        "Images (a pattern must match the whole path): {}",
        listed(paths)
    ));
    for (tag, values) in separated.iter().filter(|(_, values)| !values.is_empty()) {
        lines.push(format!(
            "Values of {tag}: {}",
            listed(values.iter().map(u32::to_string))
        ));
    }
    lines.extend(
        notices::missing_ids(spec, profiles)
            .iter()
            .map(Notice::text),
    );
    if let Some(key) = group_by.filter(|by| by.is_partial()).map(Dimension::name) {
        lines.push(format!(
            "--by={key} leaves out the samples that have no {key}."
        ));
    }
    Error::TooStrict(lines.join("\n"))
}

fn sessions_line(location: &SessionStore) -> String {
    let names = listed(location.session_names().into_iter());
    format!("Sessions in {}: {names}", location.session_dir().display())
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let count = items.len();
    let shown = items.take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    match count {
        0 => "none".to_owned(),
        1..=MOST_LISTED => shown,
        _ => format!("{shown} and {} more", count - MOST_LISTED),
    }
}
