//! What a specification asks of one dimension.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use profile::LabelKey;

use super::lists::{numbers, split_list};
use crate::{Dimension, Pattern, SpecificationError, TimeRange, Value};

#[derive(Clone, Debug)]
pub struct Condition {
    pub dimension: Dimension,
    /// The condition as a word of a specification, for messages.
    pub word: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    OneOf(Vec<Value>),
    Patterns(LabelKey, Vec<Pattern>),
    During(TimeRange),
}

impl Condition {
    /// Accepts only `value`.
    pub fn is(dimension: Dimension, value: Value) -> Self {
        Self::new(dimension, value.to_string(), Test::OneOf(vec![value]))
    }

    pub fn during(range: TimeRange) -> Self {
        Self::new(
            Dimension::Time,
            range.typed().to_owned(),
            Test::During(range),
        )
    }

    fn new(dimension: Dimension, typed: String, test: Test) -> Self {
        let word = format!("{}:{typed}", dimension.name());
        Self {
            dimension,
            word,
            test,
        }
    }

    /// Parses what follows the tag of `dimension`. A list of all ids is no condition.
    pub(super) fn parse(
        dimension: Dimension,
        list: &OsStr,
    ) -> Result<Option<Self>, SpecificationError> {
        let (tag, items, typed) = (
            dimension.name(),
            split_list(list),
            list.display().to_string(),
        );
        // An unset variable in a script must not select everything. For ids, OProfile lets it.
        if items.is_empty() && dimension.is_in_timeline() {
            return Err(SpecificationError::NoValue(tag));
        }
        let test = match dimension {
            Dimension::Time => Test::During(TimeRange::parse(&typed)?),
            Dimension::Label(key) if key.fixed_values().is_empty() => {
                Test::Patterns(key, items.iter().map(|item| pattern(key, item)).collect())
            }
            Dimension::Label(key) => Test::OneOf(fixed_values(key, &items)?),
            _ => match numbers(tag, list)? {
                Some(ids) => Test::OneOf(ids.into_iter().map(Value::Number).collect()),
                None => return Ok(None),
            },
        };
        Ok(Some(Self::new(dimension, typed, test)))
    }

    pub(super) fn time_range(&self) -> Option<&TimeRange> {
        match &self.test {
            Test::During(range) => Some(range),
            _ => None,
        }
    }

    /// The key and the patterns, if the condition is a list of patterns.
    pub(super) fn patterns(&self) -> Option<(LabelKey, &[Pattern])> {
        match &self.test {
            Test::Patterns(key, patterns) => Some((*key, patterns)),
            _ => None,
        }
    }

    /// Whether a count with `value` passes. What a range of time accepts depends on the runs, and
    /// so is left to the [`Scope`](crate::Scope).
    pub(super) fn accepts(&self, value: Option<Value>) -> bool {
        value.is_some_and(|value| match (&self.test, &value) {
            (Test::OneOf(values), _) => values.contains(&value),
            (Test::Patterns(key, patterns), Value::Text(text)) => patterns
                .iter()
                .any(|pattern| matches_label(*key, pattern, text)),
            (Test::Patterns(..), _) => false,
            (Test::During(_), _) => true,
        })
    }
}

pub(super) fn matches_label(key: LabelKey, pattern: &Pattern, value: &str) -> bool {
    let value = Path::new(value);
    match key.has_paths() {
        true => value.ancestors().any(|path| pattern.matches(path)),
        false => pattern.matches(value),
    }
}

fn pattern(key: LabelKey, typed: &OsStr) -> Pattern {
    let typed = typed.to_string_lossy();
    if !key.has_paths() {
        return Pattern::new(&*typed);
    }
    // The whole line of `/proc/PID/cgroup` may have been pasted, or a slash completed.
    match typed.trim_start_matches("0::").trim_end_matches('/') {
        "" if typed.ends_with('/') => Pattern::new("/"),
        path => Pattern::new(path),
    }
}

fn fixed_values(key: LabelKey, items: &[OsString]) -> Result<Vec<Value>, SpecificationError> {
    let known = key.fixed_values();
    let is_unknown = |item: &&OsString| *item != "all" && !known.iter().any(|value| *item == value);
    if let Some((item, (last, others))) = items.iter().find(is_unknown).zip(known.split_last()) {
        return Err(SpecificationError::NotAValue {
            tag: key.name(),
            known: format!("{} or {last}", others.join(", ")),
            value: item.display().to_string(),
        });
    }
    let is_listed = |value: &&str| items.iter().any(|item| item == value || item == "all");
    Ok(known
        .iter()
        .copied()
        .filter(is_listed)
        .map(Value::from)
        .collect())
}
