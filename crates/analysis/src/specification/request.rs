//! From the words of a command line to one specification, or the two of a comparison.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use profile::{Context, Event, Profile};

use super::condition::{Condition, EXCLUDE};
use super::lists::{numbers, split_list, unless_all};
use crate::{Dimension, Pattern, SpecificationError, TimeRange};

/// All the words of a command line that are not flags.
#[derive(Debug)]
pub struct Request {
    pub first: Specification,
    /// What `first` is compared with.
    pub second: Option<Specification>,
}

/// The values that a tag accepts; `None` accepts all.
type OneOf<T> = Option<Vec<T>>;

/// Says which sessions to read, and which of their samples to select. The default selects all.
#[derive(Clone, Debug, Default)]
pub struct Specification {
    pub archives: Vec<PathBuf>,
    /// The names, paths or patterns of the sessions to read. Parsing leaves at least one.
    pub sessions: Vec<OsString>,
    /// Words that look like `tag:value`, but whose tag does not exist.
    pub unknown_tags: Vec<String>,
    names_sessions: bool,
    excluded_sessions: Vec<Pattern>,
    pub(super) apps: Vec<Pattern>,
    pub(super) libraries: Vec<Pattern>,
    pub(super) excluded_images: Vec<Pattern>,
    pub(super) bare_words: Vec<Pattern>,
    events: OneOf<OsString>,
    counts: OneOf<u64>,
    unit_masks: OneOf<u64>,
    /// For each dimension at most one that selects and one that excludes, in the order of the dimensions.
    conditions: Vec<Condition>,
}

/// Finds the canonical path of the file that a word names, if there is such a file.
pub type FindFile = fn(&Path) -> Option<PathBuf>;

impl Request {
    pub fn parse(words: &[OsString], find_file: FindFile) -> Result<Self, SpecificationError> {
        let malformed = || SpecificationError::Braces(each_followed_by(" ", words));
        let mut common = Vec::new();
        let mut sides = Vec::new();
        let mut open: Option<Vec<&OsStr>> = None;
        for word in words {
            match (word.as_bytes(), &mut open) {
                (b"{}", None) => sides.push(Vec::new()),
                (b"{", None) => open = Some(Vec::new()),
                (b"}", Some(_)) => sides.extend(open.take()),
                (b"{" | b"}" | b"{}", _) => return Err(malformed()),
                (_, Some(side)) => side.push(word),
                (_, None) => common.push(word.as_os_str()),
            }
        }
        if open.is_some() || !matches!(sides.len(), 0 | 2) {
            return Err(malformed());
        }
        let is_comparison = sides
            .iter()
            .any(|side| !side.is_empty() || !common.is_empty());
        sides.resize(2, Vec::new());
        if sides[0].is_empty() && !sides[1].is_empty() {
            return Err(malformed());
        }
        let second = is_comparison.then(|| Specification::parse(&common, &sides[1], find_file));
        Ok(Self {
            first: Specification::parse(&common, &sides[0], find_file)?,
            second: second.transpose()?,
        })
    }
}

impl Specification {
    fn parse(
        common: &[&OsStr],
        own: &[&OsStr],
        find_file: FindFile,
    ) -> Result<Self, SpecificationError> {
        let mut spec = Self::default();
        let mut excluded_sessions = Vec::new();
        let words = [common, own].concat();
        let (mut common_archives, mut own_archives) = (Vec::new(), Vec::new());
        let mut lists = BTreeMap::new();
        let pattern = |typed: &OsStr| Pattern::new(typed).or_file(find_file(typed.as_ref()));
        for (position, &word) in words.iter().enumerate() {
            let (tag, value) = split_tag(word).unwrap_or_default();
            let patterns = || split_list(value).iter().map(|item| pattern(item)).collect();
            match tag {
                "archive" if position < common.len() => common_archives.push(value.into()),
                "archive" => own_archives.push(value.into()),
                "session" => spec.sessions = split_list(value),
                "session-exclude" => excluded_sessions = split_list(value),
                "image" => spec.apps = patterns(),
                "lib-image" => spec.libraries = patterns(),
                "image-exclude" => spec.excluded_images = patterns(),
                "event" => spec.events = unless_all(value),
                "count" => spec.counts = numbers(tag, value)?,
                "unit-mask" => spec.unit_masks = numbers(tag, value)?,
                _ if let Some(kind) = kind_of_condition(tag) => _ = lists.insert(kind, value),
                _ => {
                    let pattern = pattern(word);
                    if !tag.is_empty() && !pattern.names_a_file() {
                        spec.unknown_tags.push(tag.to_owned());
                    }
                    spec.bare_words.push(pattern);
                    continue;
                }
            }
            if words[..position].contains(&word) {
                return Err(SpecificationError::Repeated(word.display().to_string()));
            }
        }
        for ((dimension, excludes), list) in lists {
            spec.conditions
                .extend(Condition::parse(dimension, excludes, list, find_file)?);
        }
        spec.archives = if own_archives.is_empty() {
            common_archives
        } else {
            own_archives
        };
        spec.names_sessions = !spec.sessions.is_empty();
        spec.sessions = remaining_sessions(spec.sessions, &excluded_sessions)?;
        spec.excluded_sessions = Vec::from_iter(excluded_sessions.iter().map(Pattern::new));
        Ok(spec)
    }

    /// The specification with `condition`, in place of any other on its dimension.
    pub fn with(mut self, condition: Condition) -> Self {
        self.conditions
            .retain(|other| other.dimension != condition.dimension);
        self.conditions.push(condition);
        self.conditions.sort_by_key(|condition| condition.dimension);
        self
    }

    pub fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    pub fn time_range(&self) -> Option<&TimeRange> {
        self.conditions.iter().find_map(Condition::time_range)
    }

    pub fn excludes_session(&self, name: &OsStr) -> bool {
        (self.excluded_sessions.iter()).any(|pattern| pattern.matches(name.as_ref()))
    }

    /// Whether `session:` was given.
    pub fn names_sessions(&self) -> bool {
        self.names_sessions
    }

    /// The words without a tag, as they were typed. Each is a pattern for images.
    pub fn bare_words(&self) -> impl Iterator<Item = &Path> {
        self.bare_words.iter().map(Pattern::typed)
    }

    /// Whether `event:`, `count:` and `unit-mask:` accept samples of `event`.
    pub fn admits_event(&self, event: &Event) -> bool {
        let is_its_name = |name: &OsString| {
            *name == *event.name || event.stands_in_for.as_deref().is_some_and(|n| name == n)
        };
        (self.events.as_ref()).is_none_or(|names| names.iter().any(is_its_name))
            && accepts(&self.counts, event.count)
            && accepts(&self.unit_masks, event.unit_mask.into())
    }

    /// Whether the samples of `context` pass the words that need neither images nor the timeline.
    pub(crate) fn admits_context(&self, profile: &Profile, context: Context) -> bool {
        let mut conditions = self
            .conditions
            .iter()
            .filter(|c| !c.dimension.is_in_timeline());
        self.admits_event(profile.event(context.event))
            && conditions.all(|c| c.accepts(c.dimension.value_at(profile, context.into())))
    }
}

fn accepts(values: &OneOf<u64>, value: u64) -> bool {
    values.as_ref().is_none_or(|values| values.contains(&value))
}

/// The dimension that `tag` is about, and whether it leaves values out.
fn kind_of_condition(tag: &str) -> Option<(Dimension, bool)> {
    let name = tag
        .strip_suffix(EXCLUDE)
        .filter(|&name| name != Dimension::Time.name());
    Some((Dimension::of_tag(name.unwrap_or(tag))?, name.is_some()))
}

fn split_tag(word: &OsStr) -> Option<(&str, &OsStr)> {
    let bytes = word.as_bytes();
    let colon = bytes.iter().position(|&byte| byte == b':')?;
    let tag = str::from_utf8(&bytes[..colon]).ok()?;
    let is_tag = (tag.chars()).all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
    is_tag.then(|| (tag, OsStr::from_bytes(&bytes[colon + 1..])))
}

fn remaining_sessions(
    mut included: Vec<OsString>,
    excluded: &[OsString],
) -> Result<Vec<OsString>, SpecificationError> {
    if included.is_empty() {
        included.push("current".into());
    }
    let remaining = included.iter().filter(|name| !excluded.contains(name));
    let remaining: crate::IndexSet<_> = remaining.cloned().collect();
    if remaining.is_empty() {
        return Err(SpecificationError::NoSession {
            included: each_followed_by("\n", &included),
            excluded: each_followed_by("\n", excluded),
        });
    }
    Ok(remaining.into_iter().collect())
}

fn each_followed_by(end: &str, words: &[OsString]) -> String {
    let words = words.iter().map(|word| word.to_string_lossy() + end);
    words.collect()
}
