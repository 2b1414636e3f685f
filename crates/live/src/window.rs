//! The samples of the last seconds.

use std::time::Duration;

use analysis::notices::shortcomings;
use analysis::{Condition, Dimension, Query, Scope, Specification, TimeRange};
use profile::{FrameView, Notice, Profile};

use crate::{Error, Result};

#[derive(Default)]
pub struct Window {
    pub profile: Profile,
    pub scope: Scope,
    /// The ways in which the recording has fallen short.
    pub notices: Vec<Notice>,
}

impl Window {
    pub fn of(profile: Profile, length: Duration) -> Result<Self> {
        if profile.lacks_times() {
            return Err(Error::NoTimes);
        }
        let notices = shortcomings(&profile, None);
        let last = Specification::default().with(Condition::during(TimeRange::last(length)));
        let (profile, scope) = cut(profile, &last);
        Ok(Self {
            profile,
            scope,
            notices,
        })
    }
}

/// What `spec` leaves of the timeline of `profile`. Nothing is no error, since a program can be idle.
pub(crate) fn cut(mut profile: Profile, spec: &Specification) -> (Profile, Scope) {
    match Scope::cut(spec, &mut [&mut profile], 0) {
        Ok((scope, _)) => (profile, scope),
        Err(_) => Default::default(),
    }
}

/// All samples as one group, with a column for each event.
pub(crate) fn plain_query(frames: FrameView) -> Query {
    Query {
        frames,
        ..Query::new(Specification::default()).without_columns(&Dimension::IDS)
    }
}
