//! The sessions that were read for a query.

use std::ffi::OsString;

use analysis::{Query, Scope, Specification};
use profile::Profile;
use sampledb::{RecordedModes, Session, SessionStore};
use sources::SourceSearch;
use symbols::Locator;

use crate::{Error, no_match};

pub struct Loaded {
    pub query: Query,
    pub locator: Locator,
    pub locations: Vec<SessionStore>,
    /// The sum of the sessions, cut down to `scope`. It is empty for an archive.
    pub(crate) sum: Profile,
    pub(crate) modes: RecordedModes,
    /// For an archive, the sessions that held samples before they were cut down. There is at least one.
    pub sessions: Vec<LoadedSession>,
    pub scope: Scope,
}

pub struct LoadedSession {
    pub name: OsString,
    /// An index into [`Loaded::locations`].
    pub location: usize,
    /// The session, cut down to the [scope](Loaded::scope).
    pub session: Session,
}

impl Loaded {
    /// The error for a specification that selects none of the samples.
    pub fn no_match(&self, spec: &Specification) -> Error {
        let profiles: Vec<_> = self
            .sessions
            .iter()
            .map(|loaded| &loaded.session.profile)
            .collect();
        no_match::too_strict(spec, None, &profiles, &self.locations)
    }
}

/// A search for sources that knows the archives among `locations`, and the containers.
pub fn source_search(locations: &[SessionStore], locator: &Locator) -> SourceSearch {
    let archives = locations.iter().filter_map(|location| {
        Some((
            location.archive_root()?.to_owned(),
            location.holds_sources(),
        ))
    });
    SourceSearch::new(archives.collect()).with_locator(locator)
}
