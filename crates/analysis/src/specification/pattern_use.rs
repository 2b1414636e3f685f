//! Which patterns of a word such as `thread:` match any value that has samples.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profile::{LabelKey, Notice, Profile};

use super::condition::matches_label;
use crate::{Pattern, SpecificationError};

/// How many of a label's values an error lists.
const MOST_LISTED: usize = 12;

pub(super) struct PatternUse {
    /// For each pattern.
    is_used: Vec<bool>,
    /// The samples of each value. They are only for an error, so they go once a pattern is used.
    samples: BTreeMap<String, u64>,
}

impl PatternUse {
    pub fn new(key: LabelKey, patterns: &[Pattern], profile: &Profile) -> Self {
        let mut counts = vec![0_u64; profile.all_labels().len()];
        for cell in profile.cells() {
            let count = &mut counts[cell.stamp.labels.index()];
            *count = count.saturating_add(cell.sample.count);
        }
        let values = (profile
            .all_labels()
            .zip(counts)
            .filter(|&(_, count)| count > 0))
        .filter_map(|(labels, count)| Some((labels.get(key)?.to_owned(), count)));
        let mut samples = BTreeMap::new();
        add(&mut samples, values);
        let is_used = |pattern| {
            samples
                .keys()
                .any(|value| matches_label(key, pattern, value))
        };
        Self {
            is_used: patterns.iter().map(is_used).collect(),
            samples,
        }
    }

    /// Adds the use of the same patterns in further profiles.
    pub fn append(&mut self, more: Self) {
        (self.is_used.iter_mut().zip(more.is_used)).for_each(|(is_used, more)| *is_used |= more);
        match self.is_used.contains(&true) {
            true => self.samples.clear(),
            false => add(&mut self.samples, more.samples),
        }
    }

    /// Fails if none of `patterns` is used, and warns if only some are.
    pub fn check(
        self,
        key: LabelKey,
        patterns: &[Pattern],
    ) -> Result<Option<Notice>, SpecificationError> {
        let unused = patterns
            .iter()
            .zip(self.is_used)
            .filter(|(_, is_used)| !is_used);
        let unused = Vec::from_iter(unused.map(|(pattern, _)| pattern.typed().to_string_lossy()));
        let (tag, typed) = (key.name(), unused.join(","));
        if unused.len() < patterns.len() {
            let notice =
                Notice::warning(format!("{tag}:{typed} matches no {tag} that has samples"));
            return Ok((!unused.is_empty()).then_some(notice));
        }
        let mut values = Vec::from_iter(self.samples);
        values.sort_by_key(|&(_, samples)| Reverse(samples));
        let listed = values.iter().take(MOST_LISTED);
        let as_typed = listed.map(|(value, _)| profile::printable(value).replace(',', r"\,"));
        let mut known = Vec::from_iter(as_typed).join(", ");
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
}

fn add(sums: &mut BTreeMap<String, u64>, more: impl IntoIterator<Item = (String, u64)>) {
    for (value, count) in more {
        let sum = sums.entry(value).or_default();
        *sum = sum.saturating_add(count);
    }
}
