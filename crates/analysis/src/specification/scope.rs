//! Cutting profiles down to the time and the labels that a specification asks for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profile::{LabelKey, Notice, Profile, Slice};

use super::condition::{Condition, matches_label};
use super::request::Specification;
use crate::time::middle;
use crate::{Dimension, HashSet, Pattern, SpecificationError, TimeWindow};

/// How many of a label's values an error lists.
const MOST_LISTED: usize = 12;

/// What profiles were cut down to, for headers to tell. The default is the whole of them.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The time that is covered, if `time:` was given.
    pub window: Option<TimeWindow>,
    /// The other words that cut the profiles down.
    pub label_words: Vec<String>,
}

impl Scope {
    /// Leaves in `profiles` only the cells that `spec` selects by time, run and label, and warns of
    /// patterns that match nothing. It fails if nothing is left.
    ///
    /// Times count from the earliest run of all `profiles`. They count back from the latest, or from
    /// `recording_end` if the recording goes on in sessions that were not read.
    pub fn cut(
        spec: &Specification,
        profiles: &mut [&mut Profile],
        recording_end: u64,
    ) -> Result<(Self, Vec<Notice>), SpecificationError> {
        let conditions = spec.conditions().iter();
        let conditions = Vec::from_iter(conditions.filter(|c| c.dimension.is_in_timeline()));
        if conditions.is_empty() {
            return Ok(Default::default());
        }
        let all = Vec::from_iter(profiles.iter().map(|profile| &**profile));
        let mut notices = Vec::new();
        for (key, patterns) in conditions
            .iter()
            .filter_map(|condition| condition.patterns())
        {
            notices.extend(check_patterns(key, patterns, &all)?);
        }
        let chosen = spec
            .time_range()
            .map(|range| range.choose(&all, recording_end));
        let (times, window) = chosen.transpose()?.unzip();
        if window
            .as_ref()
            .is_some_and(|window| !window.gaps.is_empty())
        {
            let evidence =
                "the clock was set back, so that time occurred twice, and both are included";
            let cure =
                "to choose one, give the date and the offset, as in time:2026-10-25T02:10+01:00..";
            notices.push(Notice::note(evidence).with_cure(cure));
        }

        let (on_labels, on_slices): (Vec<&Condition>, Vec<_>) =
            (conditions.iter()).partition(|c| matches!(c.dimension, Dimension::Label(_)));
        for profile in profiles.iter_mut() {
            let is_kept = |&slice: &Slice| {
                let time = middle(&profile.span_of(slice));
                times
                    .as_ref()
                    .is_none_or(|times| times.iter().any(|part| part.contains(&time)))
                    && (on_slices.iter())
                        .all(|c| c.accepts(c.dimension.value_of_slice(profile, slice)))
            };
            let kept = HashSet::from_iter(profile.slices().flatten().filter(is_kept));
            **profile = std::mem::take(*profile).narrowed(
                |slice| slice.map_or(on_slices.is_empty(), |slice| kept.contains(&slice)),
                |labels| (on_labels.iter()).all(|c| c.accepts(c.dimension.value_of_labels(labels))),
            );
        }
        if profiles.iter().all(|profile| profile.total() == 0) {
            let words = Vec::from_iter(conditions.iter().map(|c| c.word.as_str()));
            return Err(SpecificationError::NothingLeft(words.join(" ")));
        }
        let label_words = on_labels.iter().map(|c| c.word.clone()).collect();
        Ok((
            Self {
                window,
                label_words,
            },
            notices,
        ))
    }
}

/// Fails if none of `patterns` matches a value in `profiles`, and warns if only some do.
fn check_patterns(
    key: LabelKey,
    patterns: &[Pattern],
    profiles: &[&Profile],
) -> Result<Option<Notice>, SpecificationError> {
    let values = values_by_samples(key, profiles);
    let is_unused = |pattern: &&Pattern| {
        !values
            .iter()
            .any(|value| matches_label(key, pattern, value))
    };
    let unused = patterns.iter().filter(is_unused);
    let unused = Vec::from_iter(unused.map(|pattern| pattern.typed().to_string_lossy()));
    let (tag, typed) = (key.name(), unused.join(","));
    if unused.len() < patterns.len() {
        let notice = Notice::warning(format!("{tag}:{typed} matches no {tag} that has samples"));
        return Ok((!unused.is_empty()).then_some(notice));
    }
    let listed = values.iter().take(MOST_LISTED).copied();
    let as_typed = |value| profile::printable(value).replace(',', r"\,");
    let mut known = Vec::from_iter(listed.map(as_typed)).join(", ");
    if values.len() > MOST_LISTED {
        known += &format!(" and {} more", values.len() - MOST_LISTED);
    }
    Err(SpecificationError::NoSuchName {
        tag,
        typed,
        advice: key.pattern_advice(),
        known,
    })
}

/// The values of `key` that have samples, those with the most first.
fn values_by_samples<'a>(key: LabelKey, profiles: &[&'a Profile]) -> Vec<&'a str> {
    let mut sums = BTreeMap::<_, u64>::new();
    for profile in profiles {
        let mut counts = vec![0_u64; profile.all_labels().len()];
        for cell in profile.cells() {
            let count = &mut counts[cell.stamp.labels.index()];
            *count = count.saturating_add(cell.sample.count);
        }
        for (labels, count) in profile.all_labels().zip(counts) {
            if let Some(value) = labels.get(key).filter(|_| count > 0) {
                let sum = sums.entry(value).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }
    let mut values = Vec::from_iter(sums.keys().copied());
    values.sort_by_key(|value| Reverse(sums[value]));
    values
}
