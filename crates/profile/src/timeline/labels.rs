//! Whose a count is, as keys and values: the name of its thread, its cgroup, and what the thread
//! was doing.

use std::collections::HashSet;
use std::sync::Arc;

/// What a thread was doing, in a wall-clock profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Running,
    /// Waiting for a CPU.
    Ready,
    /// Waiting for anything else.
    Blocked,
}

impl State {
    pub const ALL: [Self; 3] = [Self::Running, Self::Ready, Self::Blocked];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ready => "ready",
            Self::Blocked => "blocked",
        }
    }
}

/// The kinds of label. A key is a word of profile specifications and a value of `--by`, and the
/// profile file stores a key by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LabelKey {
    /// The name that the thread had at the time.
    Thread,
    /// A path as in `/proc/PID/cgroup`.
    Cgroup,
    /// The name of a [`State`].
    State,
}

/// What reports need to know about a key.
struct Description {
    name: &'static str,
    plural: &'static str,
    what_is_recorded: &'static str,
    how_to_record: &'static str,
    fixed_values: &'static [&'static str],
    has_paths: bool,
    pattern_advice: &'static str,
}

impl LabelKey {
    pub const ALL: [Self; 3] = [Self::Thread, Self::Cgroup, Self::State];

    fn description(self) -> Description {
        match self {
            Self::Thread => Description {
                name: "thread",
                plural: "threads",
                what_is_recorded: "thread names",
                how_to_record: "OProfile and earlier releases did not record them, and perf does \
                                not always. Record again with this release's operf.",
                fixed_values: &[],
                has_paths: false,
                pattern_advice: "A pattern must match the whole name, of which the kernel keeps \
                                 15 bytes.",
            },
            Self::Cgroup => Description {
                name: "cgroup",
                plural: "cgroups",
                what_is_recorded: "cgroup labels",
                how_to_record: "OProfile and earlier releases did not record them. Record again \
                                with this release's operf, or with perf record --all-cgroups.",
                fixed_values: &[],
                has_paths: true,
                pattern_advice: "A pattern must match the whole path, as '*/nginx.service' does.",
            },
            Self::State => Description {
                name: "state",
                plural: "states",
                what_is_recorded: "the states of threads",
                how_to_record: "Record with operf --wall-clock.",
                fixed_values: &["running", "ready", "blocked"],
                has_paths: false,
                pattern_advice: "",
            },
        }
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// The title of a list of the key's values.
    pub fn plural(self) -> &'static str {
        self.description().plural
    }

    /// What a session without this key lacks, as in "needs thread names".
    pub fn what_is_recorded(self) -> &'static str {
        self.description().what_is_recorded
    }

    /// The cure for a session without this key.
    pub fn how_to_record(self) -> &'static str {
        self.description().how_to_record
    }

    /// All the values that the key can have. A key with none takes any text, and patterns.
    pub fn fixed_values(self) -> &'static [&'static str] {
        self.description().fixed_values
    }

    /// Whether the values are paths, so that choosing one also chooses those below it.
    pub fn has_paths(self) -> bool {
        self.description().has_paths
    }

    /// What to tell a user whose pattern matches no value.
    pub fn pattern_advice(self) -> &'static str {
        self.description().pattern_advice
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|key| key.name() == name)
    }
}

/// A value for each key that the recording noted.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels([Option<Arc<str>>; LabelKey::ALL.len()]);

impl Labels {
    /// The value for a key that the recording notes, but could not find out.
    pub const UNKNOWN: &str = "[unknown]";

    pub fn with(mut self, key: LabelKey, value: impl Into<Arc<str>>) -> Self {
        self.0[key as usize] = Some(value.into());
        self
    }

    pub fn get(&self, key: LabelKey) -> Option<&str> {
        self.0[key as usize].as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (LabelKey, &Arc<str>)> {
        let values = LabelKey::ALL.into_iter().zip(&self.0);
        values.filter_map(|(key, value)| Some((key, value.as_ref()?)))
    }

    pub fn state(&self) -> Option<State> {
        let name = self.get(LabelKey::State)?;
        State::ALL.into_iter().find(|state| state.name() == name)
    }
}

impl<V: Into<Arc<str>>> FromIterator<(LabelKey, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (LabelKey, V)>>(pairs: I) -> Self {
        let add = |labels: Self, (key, value)| labels.with(key, value);
        pairs.into_iter().fold(Self::default(), add)
    }
}

/// This many values of one key are kept as they are. As many again are kept without their numbers.
pub(super) const MOST_NAMES: usize = 1024;
const NUMBER: &str = "<N>";
const OTHER: &str = "[other]";

/// Bounds the number of values that one key has in a profile. It is given the oldest value first.
#[derive(Default)]
pub(super) struct NameFolder(HashSet<Arc<str>>);

impl NameFolder {
    pub fn fold(&mut self, name: &Arc<str>) -> Arc<str> {
        let name = match self.0.len() < MOST_NAMES || self.0.contains(name) {
            true => name.clone(),
            false => without_numbers(name).into(),
        };
        if self.0.len() >= 2 * MOST_NAMES && !self.0.contains(&name) {
            return OTHER.into();
        }
        self.0.insert(name.clone());
        name
    }
}

pub(super) fn is_folded(name: &str) -> bool {
    name == OTHER || name.contains(NUMBER)
}

/// A container's id is hexadecimal, so a whole word of such digits is one number.
fn without_numbers(name: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut folded = String::new();
    for piece in name.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let is_number = word.contains(is_digit) && word.chars().all(|c| c.is_ascii_hexdigit());
        for (at, c) in piece.char_indices() {
            if !(is_digit(c) || is_number && at < word.len()) {
                folded.push(c);
            } else if !folded.ends_with(NUMBER) {
                folded.push_str(NUMBER);
            }
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_ids_are_folded_and_words_are_not() {
        for (name, folded) in [
            ("pool-12-thread-7", "pool-<N>-thread-<N>"),
            ("worker42é", "worker<N>é"),
            ("/docker-3fa9c0.scope/face", "/docker-<N>.scope/face"),
            ("pool-<N>", "pool-<N>"),
        ] {
            assert_eq!(without_numbers(name), folded);
        }
    }
}
