//! Whether sessions have the times, labels and ids that a query asks for.

use analysis::{Dimension, Query, Scope};
use sampledb::Session;

use crate::notices::{self, Lack};
use crate::{Error, Observer, Result};

/// [Cuts](Scope::cut) `sessions` down, once each has been found to have what `query` needs.
pub(super) fn cut_to_scope(
    sessions: Vec<&mut Session>,
    query: &Query,
    recording_end: u64,
    observer: &impl Observer,
) -> Result<Scope> {
    let conditions = (query.spec.conditions().iter()).filter(|c| c.dimension.is_in_timeline());
    let words = conditions.map(|c| (c.dimension, c.word.clone(), c.excludes));
    let flag = (query.group_by).map(|by| (by, format!("--by={}", by.name()), false));
    for (dimension, asker, excludes) in words.chain(flag) {
        // One of many sessions may well have no failed call, or no wait on a file.
        let is_known = dimension.is_partial()
            && (sessions.iter()).any(|session| !dimension.is_lacking_in(&session.profile));
        for session in &sessions {
            if !is_known {
                check(session, dimension, &asker)?;
            } else if excludes {
                // Counts without a timeline would be dropped, though they have no such value.
                check(session, Dimension::Time, &asker)?;
            }
            (notices::folded_values(session, dimension, &asker).into_iter())
                .for_each(|notice| observer.tell(notice));
        }
    }
    let mut profiles = Vec::from_iter(sessions.into_iter().map(|session| &mut session.profile));
    let (scope, notices) = Scope::cut(&query.spec, &mut profiles, recording_end)?;
    notices.into_iter().for_each(|notice| observer.tell(notice));
    Ok(scope)
}

/// Fails if `session` lacks `dimension`. `asker` is the word or the flag that needs it.
fn check(session: &Session, dimension: Dimension, asker: &str) -> Result<()> {
    if !dimension.is_lacking_in(&session.profile) {
        return Ok(());
    }
    let (path, Lack { what, cure }) = (session.path.display(), Lack::of(dimension));
    let extent = match session.profile.runs.len() {
        runs @ 2.. if !dimension.is_partial() => {
            format!("lacks them in at least one of its {runs} runs")
        }
        _ => "has none".to_owned(),
    };
    Err(Error::Lacking(format!(
        "{asker} needs {what}, and the session {path} {extent}.\n{cure}"
    )))
}
