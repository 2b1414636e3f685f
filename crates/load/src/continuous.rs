//! Which sessions of a continuous recording a report reads, if it names none.

use std::path::Path;

use analysis::{Specification, TimeRange};
use profile::Notice;
use sampledb::{Session, SessionStore, SessionsDuring};

use crate::Result;

/// The sessions that `range` asks for, or `None` if the report is of `current` alone.
pub(super) fn open_by_time(
    spec: &Specification,
    range: Option<&TimeRange>,
    location: &SessionStore,
) -> Result<Option<SessionsDuring>> {
    // The end of an ordinary run does not reach back into sessions that were rotated before it.
    let spans_sessions = |range: &&TimeRange| {
        range.goes_by_the_clock() || range.counts_back() && !location.ends_in_a_plain_run()
    };
    let Some(range) = range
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

/// Says so if `current`, which was read by default, is only the last of many sessions.
pub(super) fn notice_of_others(
    spec: &Specification,
    current: &Session,
    location: &SessionStore,
) -> Option<Notice> {
    let run = current.profile.runs.last();
    let run = run.filter(|run| run.rotation.is_some() && !spec.names_sessions())?;
    let sessions = 1 + location.rotated_sessions();
    (sessions > 1).then(|| {
        let seconds = run.ended.saturating_sub(run.started) as f64 / 1e9;
        let evidence = format!(
            "this shows only the last of {sessions} sessions of a continuous recording, which \
             has {seconds:.1} s."
        );
        Notice::note(evidence)
            .with_cure("For more, give a time such as time:-10m.. or time:03:00..03:10.")
    })
}
