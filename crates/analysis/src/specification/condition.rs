//! What a specification asks of one dimension.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::Path;

use profile::{LabelKey, Waker};

use super::lists::{numbers, split_list};
use super::request::FindFile;
use crate::time::{middle, parse_durations};
use crate::{Dimension, Pattern, SpecificationError, TimeRange, Value};

/// What follows a dimension's name in the tag that leaves values out.
pub(super) const EXCLUDE: &str = "-exclude";

#[derive(Clone, Debug)]
pub struct Condition {
    pub dimension: Dimension,
    /// The condition as a word of a specification, for messages.
    pub word: String,
    /// Whether the counts that pass the test are left out, and all others kept.
    pub excludes: bool,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    OneOf(Vec<Value>),
    Patterns(LabelKey, Vec<Pattern>),
    During(TimeRange),
    /// A bucket of latencies passes if one of these ranges holds its middle.
    Lasts(Vec<Range<u64>>),
    HasAnyValue,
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
            excludes: false,
            test,
        }
    }

    /// Parses what follows the tag of `dimension`. To select all ids is no condition.
    pub(super) fn parse(
        dimension: Dimension,
        excludes: bool,
        list: &OsStr,
        find_file: FindFile,
    ) -> Result<Option<Self>, SpecificationError> {
        let tag = [dimension.name(), if excludes { EXCLUDE } else { "" }].concat();
        let (items, typed) = (split_list(list), list.display().to_string());
        // An unset variable in a script must not select everything. For ids, OProfile lets it.
        if items.is_empty() && (dimension.is_in_timeline() || excludes) {
            return Err(SpecificationError::NoValue(tag));
        }
        let test = match dimension {
            Dimension::Time => Test::During(TimeRange::parse(&typed)?),
            Dimension::Label(LabelKey::Latency) => {
                let ranges = items.iter().map(|item| durations(&tag, item));
                Test::Lasts(ranges.collect::<Result<_, _>>()?)
            }
            Dimension::Label(key) if key.fixed_values().is_empty() => Test::Patterns(
                key,
                items
                    .iter()
                    .map(|item| pattern(key, item, find_file))
                    .collect(),
            ),
            Dimension::Label(key) => Test::OneOf(fixed_values(&tag, key, &items)?),
            _ => match numbers(&tag, list)? {
                Some(ids) => Test::OneOf(ids.into_iter().map(Value::Number).collect()),
                None if excludes => Test::HasAnyValue,
                None => return Ok(None),
            },
        };
        Ok(Some(Self {
            dimension,
            word: format!("{tag}:{typed}"),
            excludes,
            test,
        }))
    }

    pub(super) fn time_range(&self) -> Option<&TimeRange> {
        match &self.test {
            Test::During(range) => Some(range),
            _ => None,
        }
    }

    /// The key and the patterns, if the condition selects by a list of patterns.
    pub(super) fn patterns(&self) -> Option<(LabelKey, &[Pattern])> {
        match &self.test {
            Test::Patterns(key, patterns) if !self.excludes => Some((*key, patterns)),
            _ => None,
        }
    }

    /// Whether a count with `value` passes. What a range of time accepts depends on the runs, and
    /// so is left to the [`Scope`](crate::Scope).
    pub(super) fn accepts(&self, value: Option<Value>) -> bool {
        let passes_test = value.is_some_and(|value| match (&self.test, &value) {
            (Test::OneOf(values), _) => values.contains(&value),
            (Test::Patterns(key, patterns), Value::Text(text)) => patterns
                .iter()
                .any(|pattern| matches_label(*key, pattern, text)),
            (Test::Lasts(ranges), Value::Latency(bucket)) => {
                let middle = middle(&bucket.nanoseconds());
                ranges.iter().any(|range| range.contains(&middle))
            }
            (Test::Patterns(..) | Test::Lasts(_), _) => false,
            (Test::During(_) | Test::HasAnyValue, _) => true,
        });
        passes_test != self.excludes
    }
}

/// A path also goes by the directories above it, and a waker by its name, its pid and its function.
pub(super) fn matches_label(key: LabelKey, pattern: &Pattern, value: &str) -> bool {
    let matches = |text: &str| pattern.matches(text.as_ref());
    if key.has_paths() {
        return Path::new(value)
            .ancestors()
            .any(|path| pattern.matches(path));
    }
    let waker = (key == LabelKey::Waker).then(|| Waker::parse(value));
    matches(value)
        || matches!(waker.flatten(), Some(Waker::Thread { name, pid, function })
            if matches(name) || matches(&pid.to_string()) || function.is_some_and(matches))
}

fn durations(tag: &str, item: &OsStr) -> Result<Range<u64>, SpecificationError> {
    let range = item.display().to_string();
    parse_durations(&range).map_err(|cause| SpecificationError::BadDurations {
        tag: tag.to_owned(),
        range,
        cause,
    })
}

fn pattern(key: LabelKey, typed: &OsStr, find_file: FindFile) -> Pattern {
    let file = (key == LabelKey::File).then(|| find_file(typed.as_ref()));
    let typed = typed.to_string_lossy();
    if !key.has_paths() {
        return Pattern::new(&*typed);
    }
    // The whole line of `/proc/PID/cgroup` may have been pasted, or a slash completed.
    match typed.trim_start_matches("0::").trim_end_matches('/') {
        "" if typed.ends_with('/') => Pattern::new("/"),
        path => Pattern::new(path).or_file(file.flatten()),
    }
}

fn fixed_values(
    tag: &str,
    key: LabelKey,
    items: &[OsString],
) -> Result<Vec<Value>, SpecificationError> {
    let known = key.fixed_values();
    let is_unknown = |item: &&OsString| *item != "all" && !known.iter().any(|value| *item == value);
    if let Some((item, (last, others))) = items.iter().find(is_unknown).zip(known.split_last()) {
        return Err(SpecificationError::NotAValue {
            tag: tag.to_owned(),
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
