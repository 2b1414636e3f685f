//! Profile specifications: the words that say which samples a report is about.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use profile::{Context, Event};

use crate::narrowing::NarrowingWords;
use crate::{By, Pattern};

#[derive(Debug, thiserror::Error)]
pub enum SpecificationError {
    #[error(
        "invalid profile specification {0}\nA comparison is [common] {{ first }} {{ second }}."
    )]
    Braces(String),
    #[error("tag specified more than once: {0}")]
    Repeated(String),
    #[error("{tag}: takes numbers or all, not \"{value}\"")]
    NotANumber { tag: String, value: String },
    #[error("No session given\nincluded session was:\n{included}excluded session was:\n{excluded}")]
    NoSession { included: String, excluded: String },
}

/// All the words of a command line that are not flags.
#[derive(Debug)]
pub struct Request {
    pub first: Specification,
    /// What `first` is compared with.
    pub second: Option<Specification>,
}

/// The values that a tag accepts; `None` accepts all.
type OneOf<T> = Option<Vec<T>>;

/// Says which sessions to read, and which of their samples to select.
#[derive(Clone, Debug, Default)]
pub struct Specification {
    pub archives: Vec<PathBuf>,
    /// The names, paths or patterns of the sessions to read. There is at least one.
    pub sessions: Vec<OsString>,
    /// Words that look like `tag:value`, but whose tag does not exist.
    pub unknown_tags: Vec<String>,
    names_sessions: bool,
    pub(crate) apps: Vec<Pattern>,
    pub(crate) libraries: Vec<Pattern>,
    pub(crate) excluded_images: Vec<Pattern>,
    pub(crate) bare_words: Vec<Pattern>,
    pub(crate) excluded_sessions: Vec<Pattern>,
    pub(crate) narrowing: NarrowingWords,
    events: OneOf<OsString>,
    counts: OneOf<u64>,
    unit_masks: OneOf<u64>,
    tgids: OneOf<u64>,
    tids: OneOf<u64>,
    cpus: OneOf<u64>,
}

impl Request {
    pub fn parse(words: &[OsString]) -> Result<Self, SpecificationError> {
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
        let second = is_comparison.then(|| Specification::parse(&common, &sides[1]));
        Ok(Self {
            first: Specification::parse(&common, &sides[0])?,
            second: second.transpose()?,
        })
    }
}

impl Specification {
    fn parse(common: &[&OsStr], own: &[&OsStr]) -> Result<Self, SpecificationError> {
        let mut spec = Self::default();
        let mut excluded_sessions = Vec::new();
        let words = [common, own].concat();
        let mut archives = [Vec::new(), Vec::new()];
        for (position, &word) in words.iter().enumerate() {
            let (tag, value) = split_tag(word).unwrap_or_default();
            let patterns = || split_list(value).iter().map(|p| Pattern::new(p)).collect();
            match tag {
                "archive" => archives[usize::from(position >= common.len())].push(value.into()),
                "session" => spec.sessions = split_list(value),
                "session-exclude" => excluded_sessions = split_list(value),
                "image" => spec.apps = patterns(),
                "lib-image" => spec.libraries = patterns(),
                "image-exclude" => spec.excluded_images = patterns(),
                "event" => spec.events = unless_all(value),
                "count" => spec.counts = numbers(tag, value)?,
                "unit-mask" => spec.unit_masks = numbers(tag, value)?,
                "tgid" => spec.tgids = numbers(tag, value)?,
                "tid" => spec.tids = numbers(tag, value)?,
                "cpu" => spec.cpus = numbers(tag, value)?,
                "time" => spec.narrowing.time = Some(value.into()),
                "thread" => spec.narrowing.thread = Some(value.into()),
                "cgroup" => spec.narrowing.cgroup = Some(value.into()),
                "state" => spec.narrowing.state = Some(value.into()),
                _ => {
                    let pattern = Pattern::new(word);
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
        let [shared, own] = archives;
        spec.archives = if own.is_empty() { shared } else { own };
        spec.names_sessions = !spec.sessions.is_empty();
        spec.sessions = remaining_sessions(spec.sessions, &excluded_sessions)?;
        let excluded = excluded_sessions.iter().map(|name| name.to_string_lossy());
        spec.excluded_sessions = excluded.map(|name| Pattern::of_name(&name)).collect();
        Ok(spec)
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
            && accepts(&self.counts, Some(event.count))
            && accepts(&self.unit_masks, Some(event.unit_mask.into()))
    }

    /// The ids that `tgid:`, `tid:` and `cpu:` select by.
    pub fn ids(&self) -> impl Iterator<Item = By> {
        let tags = [
            (By::Tgid, &self.tgids),
            (By::Tid, &self.tids),
            (By::Cpu, &self.cpus),
        ];
        (tags.into_iter()).filter_map(|(by, values)| values.as_ref().map(|_| by))
    }

    /// Whether the tags that are not about images accept samples of `event` in `context`.
    pub(crate) fn admits_context(&self, context: Context, event: &Event) -> bool {
        self.admits_event(event)
            && accepts(&self.tgids, context.tgid.map(u64::from))
            && accepts(&self.tids, context.tid.map(u64::from))
            && accepts(&self.cpus, context.cpu.map(u64::from))
    }
}

fn accepts(values: &OneOf<u64>, value: Option<u64>) -> bool {
    (values.as_ref()).is_none_or(|values| value.is_some_and(|value| values.contains(&value)))
}

/// The items of a comma-separated list, in which `\,` is a comma.
pub fn split_list(list: &OsStr) -> Vec<OsString> {
    let mut items: Vec<Vec<u8>> = Vec::new();
    for piece in list.as_bytes().split(|&byte| byte == b',') {
        match items.last_mut().filter(|item| item.ends_with(b"\\")) {
            Some(item) => {
                item.pop();
                item.push(b',');
                item.extend(piece);
            }
            None => items.push(piece.to_vec()),
        }
    }
    items.retain(|item| !item.is_empty());
    items.into_iter().map(OsString::from_vec).collect()
}

fn split_tag(word: &OsStr) -> Option<(&str, &OsStr)> {
    let bytes = word.as_bytes();
    let colon = bytes.iter().position(|&byte| byte == b':')?;
    let tag = str::from_utf8(&bytes[..colon]).ok()?;
    let is_tag = (tag.chars()).all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
    is_tag.then(|| (tag, OsStr::from_bytes(&bytes[colon + 1..])))
}

fn unless_all(list: &OsStr) -> OneOf<OsString> {
    Some(split_list(list)).filter(|items| !items.is_empty() && !items.iter().any(|i| i == "all"))
}

fn numbers(tag: &str, list: &OsStr) -> Result<OneOf<u64>, SpecificationError> {
    let number = |item: &OsString| {
        let text = item.to_string_lossy();
        let parsed = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        parsed.map_err(|_| SpecificationError::NotANumber {
            tag: tag.to_owned(),
            value: text.into_owned(),
        })
    };
    let parse = |items: Vec<OsString>| items.iter().map(number).collect();
    unless_all(list).map(parse).transpose()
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
