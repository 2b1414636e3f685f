//! Whether sessions have the times, labels and ids that a query asks for.

use analysis::{Dimension, Query};
use profile::Notice;
use sampledb::Session;

use crate::notices::{self, Lack};
use crate::{Error, Observer, Result};

/// For each word and flag of a query that needs a dimension, how some sessions fall short of it.
pub(super) struct Lacks(Vec<Need>);

struct Need {
    /// Whether the dimension is partial, and any session has it. One of many sessions may well have no
    /// failed call, or no wait on a file.
    is_known: bool,
    /// The error about the first session that lacks the dimension.
    unless_known: Result<()>,
    /// A word that excludes values would also drop the counts that have no timeline.
    if_known: Result<()>,
    folded: Vec<Notice>,
}

impl Lacks {
    pub fn of(session: &Session, query: &Query) -> Self {
        let conditions = (query.spec.conditions().iter()).filter(|c| c.dimension.is_in_timeline());
        let words = conditions.map(|c| (c.dimension, c.word.clone(), c.excludes));
        let flag = (query.group_by).map(|by| (by, format!("--by={}", by.name()), false));
        let needs = words.chain(flag).map(|(dimension, asker, excludes)| {
            let unless_known = check(session, dimension, &asker);
            Need {
                is_known: dimension.is_partial() && unless_known.is_ok(),
                unless_known,
                if_known: match excludes {
                    true => check(session, Dimension::Time, &asker),
                    false => Ok(()),
                },
                folded: Vec::from_iter(notices::folded_values(session, dimension, &asker)),
            }
        });
        Self(needs.collect())
    }

    pub fn append(&mut self, later: Self) {
        let joined = self.0.drain(..).zip(later.0).map(|(mut need, later)| {
            need.folded.extend(later.folded);
            Need {
                is_known: need.is_known || later.is_known,
                unless_known: need.unless_known.and(later.unless_known),
                if_known: need.if_known.and(later.if_known),
                folded: need.folded,
            }
        });
        self.0 = joined.collect();
    }

    pub fn check(self, observer: &impl Observer) -> Result<()> {
        for need in self.0 {
            (if need.is_known {
                need.if_known
            } else {
                need.unless_known
            })?;
            need.folded
                .into_iter()
                .for_each(|notice| observer.tell(notice));
        }
        Ok(())
    }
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
