//! The report that shows more of a finding, as data and as a command.

use std::ops::Range;

use jiff::Timestamp;
use profile::LabelKey;

use crate::{Dimension, FunctionId, seconds};

#[derive(Clone, Debug, Default)]
pub struct View {
    /// For each key, the values to choose. They are no patterns.
    pub labels: Vec<(LabelKey, Vec<String>)>,
    /// In nanoseconds since the earliest run began.
    pub time: Option<Range<u64>>,
    /// When that run began, if it is part of a continuous recording. There only a time by the clock
    /// finds the right session.
    pub(super) origin: Option<u64>,
    pub by: Option<Dimension>,
    /// The function that the finding is mostly about.
    pub function: Option<FunctionId>,
    /// The name of the event, if the profile has several.
    pub event: Option<String>,
    /// Whether the profile keeps threads or CPUs apart, which a report would give columns.
    pub(super) has_ids: bool,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Each stack with its count.
    #[default]
    Stacks,
    /// The functions that samples fell in, with their lines.
    Functions,
    /// The same for stripped code, which is divided into functions.
    UnnamedFunctions,
    /// A row for each value of [`View::by`].
    Groups,
}

impl View {
    /// A line for a shell. `given` are the flags and the words that chose the explained samples.
    pub fn command(&self, given: &[String]) -> String {
        let layout: &[&str] = match self.layout {
            Layout::Stacks => &["--format=folded"],
            Layout::Functions => &["--inline", "--debug-info", "--threshold=1"],
            Layout::UnnamedFunctions => &["--split-unnamed", "--threshold=1"],
            Layout::Groups => &[],
        };
        let mut flags = Vec::from_iter(layout.iter().map(|&flag| flag.to_owned()));
        flags.extend(self.by.map(|by| format!("--by={}", by.name())));
        flags.extend((self.has_ids && self.by.is_none()).then(|| "--merge=tgid,cpu".into()));
        let words = self.words();
        let name = |word: &str| word.split([':', '=']).next().map(str::to_owned);
        let is_replaced =
            |old: &&String| (flags.iter().chain(&words)).any(|new| name(new) == name(old));
        let kept = given.iter().filter(|word| !is_replaced(word));
        opreport_command(flags.iter().chain(kept).chain(&words).map(String::as_str))
    }

    fn words(&self) -> Vec<String> {
        let labels = self.labels.iter().map(|(key, values)| {
            let patterns = Vec::from_iter(values.iter().map(|value| as_pattern(value)));
            format!("{}:{}", key.name(), patterns.join(","))
        });
        let moment = |elapsed: u64| match self.origin {
            Some(origin) => Timestamp::from_nanosecond(i128::from(origin) + i128::from(elapsed))
                .unwrap_or_default()
                .to_string(),
            None => seconds(elapsed),
        };
        let time = self.time.iter();
        let time = time.map(|time| format!("time:{}..{}", moment(time.start), moment(time.end)));
        let event = self.event.iter().map(|name| format!("event:{name}"));
        event.chain(labels).chain(time).collect()
    }
}

/// The line that gives opreport these `words` in a shell.
pub fn opreport_command<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let add = |line: String, word| line + " " + &quoted(word);
    words.fold("opreport".to_owned(), add)
}

/// An item of a list that matches `value`. A control character cannot be printed, so `?` stands for it.
fn as_pattern(value: &str) -> String {
    let escaped = value.chars().map(|c| match c {
        '*' | '?' | '[' | ',' => format!("\\{c}"),
        '\\' => r"[\\]".to_owned(),
        _ if c.is_control() => "?".to_owned(),
        _ => c.to_string(),
    });
    escaped.collect()
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,:=/+@%".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Pattern, split_list};

    #[test]
    fn a_value_matches_itself_and_nothing_like_it() {
        for value in ["a*", "a,b", "[a]", r"a\", "a?", "a\nb"] {
            let list = split_list(format!("{},z", as_pattern(value)).as_ref());
            let matches = |text: &str| Pattern::new(&list[0]).matches(text.as_ref());
            assert!(list.len() == 2 && matches(value), "{value}");
            assert!(!matches("a") && !matches("ab"), "{value}");
        }
    }

    #[test]
    fn a_command_keeps_what_chose_the_session_and_narrows_the_rest() {
        let view = View {
            labels: vec![(LabelKey::Thread, vec!["it's $(x)".into()])],
            time: Some(1_500_000_000..2_000_000_000),
            ..View::default()
        };
        let given = ["--session-dir=a b", "session:old", "time:1..", "thread:*"].map(Into::into);
        assert_eq!(
            view.command(&given),
            r"opreport --format=folded '--session-dir=a b' session:old 'thread:it'\''s $(x)' time:1.500..2.000"
        );
    }
}
