//! Whether sessions have the times, labels and ids that a report asks for.

use analysis::{By, Narrowed, Narrowing, Specification};
use profile::Profile;
use sampledb::Session;

use crate::sessions::LoadedSession;
use crate::{Error, Observer, Result};

/// Leaves in `sessions` only what `narrowing` selects, once each has been found to have what that
/// and `by` need.
pub(super) fn narrow(
    sessions: &mut [LoadedSession],
    narrowing: &Narrowing,
    recording_end: u64,
    by: Option<By>,
    observer: &impl Observer,
) -> Result<Narrowed> {
    let words = narrowing.words().iter().flat_map(|(facet, word)| {
        let needs = By::ALL.into_iter().find(|by| by.facet() == Some(*facet));
        needs.map(|needs| (needs, word.clone()))
    });
    let flag = by.map(|by| (by, format!("--by={}", by.name())));
    for (needs, asker) in words.chain(flag) {
        for loaded in &*sessions {
            check(&loaded.session, needs, &asker, observer)?;
        }
    }
    let profiles = sessions
        .iter_mut()
        .map(|loaded| &mut loaded.session.profile);
    let narrowed = narrowing.apply(&mut Vec::from_iter(profiles), recording_end)?;
    narrowed
        .warnings
        .iter()
        .for_each(|line| observer.tell(line));
    Ok(narrowed)
}

fn check(session: &Session, needs: By, asker: &str, observer: &impl Observer) -> Result<()> {
    let (what, cure) = lack(needs);
    let (path, profile) = (session.path.display(), &session.profile);
    if needs.is_lacking_in(profile) {
        let extent = match profile.runs.len() {
            0 | 1 => "has none".to_owned(),
            runs => format!("lacks them in at least one of its {runs} runs"),
        };
        return Err(Error::Lacking(format!(
            "{asker} needs {what}, and the session {path} {extent}.\n{cure}"
        )));
    }
    let is_folded = |key| profile.has_folded_values(key);
    if needs
        .facet()
        .and_then(analysis::Facet::key)
        .is_some_and(is_folded)
    {
        observer.tell(format!(
            "warning: the session {path} had too many {what} to keep apart. {asker} finds the \
             later ones with <N> in place of their numbers, or as [other]."
        ));
    }
    Ok(())
}

/// A line for each id that `spec` selects by, and that some samples of `profiles` do not have.
pub(super) fn missing_ids(spec: &Specification, profiles: &[&Profile]) -> Vec<String> {
    let is_lacking = |by: &By| profiles.iter().any(|profile| by.is_lacking_in(profile));
    let lines = spec.ids().filter(is_lacking).map(|by| {
        let (tag, (what, cure)) = (by.name(), lack(by));
        format!("{tag}: selects no sample without {what}. {cure}")
    });
    lines.collect()
}

/// What a session lacks that has no values for `by`, and how to get one that has.
fn lack(by: By) -> (&'static str, &'static str) {
    const RECORD_AGAIN: &str = "OProfile and earlier releases did not record them, and perf does \
                                not always. Record again with this release's operf.";
    const CGROUPS: &str = "OProfile and earlier releases did not record them. Record again with this \
                           release's operf, or with perf record --all-cgroups.";
    const THREADS: &str = "Record with operf --separate-thread. thread: and --by=thread go by \
                           names, and need no ids.";
    match by {
        By::Time => ("the times of samples", RECORD_AGAIN),
        By::Thread => ("thread names", RECORD_AGAIN),
        By::Cgroup => ("cgroup labels", CGROUPS),
        By::State => ("the states of threads", "Record with operf --wall-clock."),
        By::Tgid => ("process ids", THREADS),
        By::Tid => ("thread ids", THREADS),
        _ => ("CPU numbers", "Record with operf --separate-cpu."),
    }
}
