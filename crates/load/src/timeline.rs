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
    let words = conditions.map(|condition| (condition.dimension, condition.word.clone()));
    let flag = query.group_by.map(|by| (by, format!("--by={}", by.name())));
    for (dimension, asker) in words.chain(flag) {
        for session in &sessions {
            check(session, dimension, &asker)?;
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
        0 | 1 => "has none".to_owned(),
        runs => format!("lacks them in at least one of its {runs} runs"),
    };
    Err(Error::Lacking(format!(
        "{asker} needs {what}, and the session {path} {extent}.\n{cure}"
    )))
}
