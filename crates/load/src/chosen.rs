//! Which sessions a specification stands for: those that it names, or else those of a continuous
//! recording that its `time:` asks for.

use std::collections::HashSet;
use std::ffi::OsString;

use analysis::{Specification, TimeRange};
use sampledb::{Session, SessionStore, SessionsDuring};

use crate::Result;
use crate::session_names::session_names;

pub(super) struct ChosenSessions {
    pub list: Vec<Chosen>,
    /// The end of the continuous recordings in which sessions were chosen by time, or 0.
    pub recording_end: u64,
}

pub(super) struct Chosen {
    /// The position in [`ChosenSessions::list`].
    pub number: u64,
    /// The index of the session's store.
    pub location: usize,
    pub name: OsString,
    pub is_chosen_by_time: bool,
    /// The session, if it has been read already.
    pub read: Option<Box<Session>>,
}

impl ChosenSessions {
    pub fn new(spec: &Specification, locations: &[SessionStore]) -> Result<Self> {
        let (mut list, mut paths, mut recording_end) = (Vec::new(), HashSet::new(), 0);
        for (location, (store, mut names)) in locations
            .iter()
            .zip(session_names(spec, locations)?)
            .enumerate()
        {
            let (mut current, mut is_chosen_by_time) = (None, false);
            if let Some(found) = find_by_time(spec, store)? {
                recording_end = recording_end.max(found.recorded.end);
                (names, current, is_chosen_by_time) = (found.closed, found.current, true);
            }
            let current = current.map(|session| ("current".into(), Some(Box::new(session))));
            for (name, read) in names.into_iter().map(|name| (name, None)).chain(current) {
                // A session that is named by its path is the same one in every archive.
                if !(is_chosen_by_time && spec.excludes_session(&name))
                    && paths.insert(store.path_of(&name)?)
                {
                    let number = list.len() as u64;
                    list.push(Chosen {
                        number,
                        location,
                        name,
                        is_chosen_by_time,
                        read,
                    });
                }
            }
        }
        Ok(Self {
            list,
            recording_end,
        })
    }
}

/// The sessions that `time:` asks for, or `None` if the report is of `current` alone.
fn find_by_time(spec: &Specification, location: &SessionStore) -> Result<Option<SessionsDuring>> {
    // The end of an ordinary run does not reach back into sessions that were rotated before it.
    let spans_sessions = |range: &&TimeRange| {
        range.goes_by_the_clock() || range.counts_back() && !location.ends_in_a_plain_run()
    };
    let Some(range) = spec
        .time_range()
        .filter(|_| !spec.names_sessions())
        .filter(spans_sessions)
    else {
        return Ok(None);
    };
    match location.find_during(|recorded| range.within(recorded))? {
        Some(found) if found.closed.is_empty() && found.current.is_none() => {
            Err(range.misses(found.recorded).into())
        }
        found => Ok(found),
    }
}
