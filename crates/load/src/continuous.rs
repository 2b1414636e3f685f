//! Which sessions of a continuous recording a report reads, if it names none.

use std::path::Path;

use analysis::{Specification, TimeRange};
use sampledb::{SessionStore, SessionsDuring};

use crate::Result;

/// The sessions that `time:` asks for, or `None` if the report is of `current` alone.
pub(super) fn open_by_time(
    spec: &Specification,

    location: &SessionStore,
) -> Result<Option<SessionsDuring>> {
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
    let Some(mut found) = location.open_during(|recorded| range.within(recorded))? else {
        return Ok(None);
    };
    if found.sessions.is_empty() {
        return Err(range.misses(found.recorded).into());
    }
    let is_excluded = |path: &Path| path.file_name().is_some_and(|n| spec.excludes_session(n));
    found.sessions.retain(|session| !is_excluded(&session.path));
    // An idle minute is nothing to warn of.
    if found.sessions.iter().any(|s| s.profile.total() > 0) {
        (found.sessions).retain(|s| s.profile.total() > 0 || !s.warnings.is_empty());
    }
    Ok(Some(found))
}
