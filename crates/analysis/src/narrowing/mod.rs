//! The words that select by a count's time and owner: `time:`, `thread:`, `cgroup:` and `state:`.
//!
//! They make a profile smaller before anything else looks at it, so no view knows of them.

mod error;
mod names;

use std::ffi::{OsStr, OsString};

use profile::{Labels, Profile, Slice, State};

use self::names::NameList;
use crate::time::{TimeRange, middle};
use crate::{Facet, Specification, TimeWindow, split_list};

pub use error::NarrowingError;

/// The values of the four words, as they were typed.
#[derive(Clone, Debug, Default)]
pub(crate) struct NarrowingWords {
    pub time: Option<OsString>,
    pub thread: Option<OsString>,
    pub cgroup: Option<OsString>,
    pub state: Option<OsString>,
}

/// What a specification asks of slices and labels.
#[derive(Debug)]
pub struct Narrowing {
    time: Option<TimeRange>,
    threads: Option<NameList>,
    cgroups: Option<NameList>,
    states: Option<Vec<State>>,
    /// Each word that was given, with what it needs.
    words: Vec<(Facet, String)>,
}

/// What is left of some profiles after a [`Narrowing`].
#[derive(Clone, Debug, Default)]
pub struct Narrowed {
    /// The time that is covered, if `time:` was given.
    pub window: Option<TimeWindow>,
    /// The other words that were given.
    pub label_words: Vec<String>,
    /// Whole lines for stderr.
    pub warnings: Vec<String>,
}

impl Specification {
    /// Parses the words that a [`Filter`](crate::Filter) leaves to a [`Narrowing`].
    pub fn narrowing(&self) -> Result<Narrowing, NarrowingError> {
        let NarrowingWords {
            time,
            thread,
            cgroup,
            state,
        } = &self.narrowing;
        let tags = [
            (Facet::Time, "time", time),
            (Facet::Thread, "thread", thread),
            (Facet::Cgroup, "cgroup", cgroup),
            (Facet::State, "state", state),
        ];
        let mut words = Vec::new();
        for (facet, tag, value) in tags {
            match value {
                // An unset variable in a script must not select everything.
                Some(value) if split_list(value).is_empty() => {
                    return Err(NarrowingError::NoValue(tag));
                }
                Some(value) => words.push((facet, format!("{tag}:{}", value.display()))),
                None => {}
            }
        }
        let time = time.as_deref().map(OsStr::to_string_lossy);
        Ok(Narrowing {
            time: time.as_deref().map(TimeRange::parse).transpose()?,
            threads: thread.as_deref().map(NameList::of_threads),
            cgroups: cgroup.as_deref().map(NameList::of_cgroups),
            states: state.as_deref().map(states).transpose()?,
            words,
        })
    }
}

impl Narrowing {
    pub fn time(&self) -> Option<&TimeRange> {
        self.time.as_ref()
    }

    /// Each word that was given, with what a profile must have for it.
    pub fn words(&self) -> &[(Facet, String)] {
        &self.words
    }

    /// Leaves in `profiles` only what the words select. None of them may [lack](Profile::lacks)
    /// what a word needs. Times count from the earliest of all their runs, and back from the
    /// latest, or from `recording_end` if the recording goes on in sessions that were not read.
    pub fn apply(
        &self,
        profiles: &mut [&mut Profile],
        recording_end: u64,
    ) -> Result<Narrowed, NarrowingError> {
        if self.words.is_empty() {
            return Ok(Narrowed::default());
        }
        let all = Vec::from_iter(profiles.iter().map(|profile| &**profile));
        let mut warnings = Vec::new();
        for list in self.threads.iter().chain(&self.cgroups) {
            warnings.extend(list.check(&all)?);
        }
        let chosen = self
            .time
            .as_ref()
            .map(|range| range.choose(&all, recording_end));
        let (times, window) = chosen.transpose()?.unzip();
        if window
            .as_ref()
            .is_some_and(|window| !window.gaps.is_empty())
        {
            let notice = profile::Notice::note(
                "the clock was set back, so that time occurred twice, and both are included",
            );
            warnings.push(notice.with_cure("to choose one, give the date and the offset, as in time:2026-10-25T02:10+01:00..").to_string());
        }

        for profile in profiles.iter_mut() {
            let is_inside = |&slice: &Slice| {
                let time = middle(&profile.span_of(slice));
                times.iter().flatten().any(|part| part.contains(&time))
            };
            let inside = crate::HashSet::from_iter(profile.slices().flatten().filter(is_inside));
            **profile = std::mem::take(*profile).narrowed(
                |slice| times.is_none() || slice.is_some_and(|slice| inside.contains(&slice)),
                |labels| self.admits(labels),
            );
        }
        let words = self.words.iter();
        if profiles.iter().all(|profile| profile.total() == 0) {
            let words = Vec::from_iter(words.map(|(_, word)| word.as_str()));
            return Err(NarrowingError::NothingLeft(words.join(" ")));
        }
        let label_words = words.filter(|(facet, _)| *facet != Facet::Time);
        Ok(Narrowed {
            window,
            label_words: label_words.map(|(_, word)| word.clone()).collect(),
            warnings,
        })
    }

    fn admits(&self, labels: &Labels) -> bool {
        let has_state = |states: &Vec<State>| labels.state().is_some_and(|s| states.contains(&s));
        let mut lists = self.threads.iter().chain(&self.cgroups);
        lists.all(|list| list.admits(labels)) && self.states.as_ref().is_none_or(has_state)
    }
}

fn states(list: &OsStr) -> Result<Vec<State>, NarrowingError> {
    let mut states = Vec::new();
    for item in split_list(list) {
        match State::ALL.into_iter().find(|state| item == state.name()) {
            Some(state) => states.push(state),
            None if item == "all" => states.extend(State::ALL),
            None => return Err(NarrowingError::NotAState(item.display().to_string())),
        }
    }
    Ok(states)
}
