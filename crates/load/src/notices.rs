//! What to tell a user about the words of a specification, and the sessions that those found.

use analysis::{Dimension, Specification};
use profile::{LabelKey, Notice, Profile};
use sampledb::{Session, SessionStore};

use crate::hints;

/// Warnings about the words of `spec` that were probably meant in another way.
pub fn doubts(spec: &Specification) -> Vec<Notice> {
    let labels = LabelKey::ALL.map(LabelKey::name);
    let (last, labels) = labels.split_last().expect("there are labels");
    let tags = format!(
        "The tags are archive, session, session-exclude, image, lib-image, image-exclude, event, \
         count, unit-mask, tgid, tid, cpu, time, {} and {last}.",
        labels.join(", ")
    );
    let of_tags = spec.unknown_tags.iter().map(|tag| {
        Notice::warning(format!("{tag}: is taken as part of an image's name.")).with_cure(&tags)
    });
    let of_paths = spec.bare_words().filter_map(|word| {
        let evidence = format!("{} is taken as the name of an image.", word.display());
        Some(Notice::warning(evidence).with_cure(hints::for_path(word)?))
    });
    of_tags.chain(of_paths).collect()
}

pub(super) fn empty_session(session: &Session) -> Notice {
    Notice::warning(format!("{} holds no samples", session.path.display()))
}

/// Says so if `current`, which was read by default, is only the last of many sessions.
pub(super) fn only_the_last_session(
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

/// Says so if `session` has folded values of `dimension`. `asker` is the word or flag that needs them.
pub(super) fn folded_values(
    session: &Session,
    dimension: Dimension,
    asker: &str,
) -> Option<Notice> {
    let Dimension::Label(key) = dimension else {
        return None;
    };
    session.profile.has_folded_values(key).then(|| {
        Notice::warning(format!(
            "the session {} had too many {} to keep apart. {asker} finds the rest with <N> in \
             place of their numbers, or as [other].",
            session.path.display(),
            key.what_is_recorded()
        ))
    })
}

/// A notice for each id that `spec` selects by, and that some samples of `profiles` do not have.
pub(super) fn missing_ids(spec: &Specification, profiles: &[&Profile]) -> Vec<Notice> {
    let ids = spec
        .conditions()
        .iter()
        .filter(|condition| !condition.excludes)
        .map(|condition| condition.dimension);
    let ids = ids.filter(|id| Dimension::IDS.contains(id));
    let lacking = ids.filter(|id| profiles.iter().any(|profile| id.is_lacking_in(profile)));
    let notices = lacking.map(|id| {
        let Lack { what, cure } = Lack::of(id);
        Notice::warning(format!("{}: selects no sample without {what}.", id.name())).with_cure(cure)
    });
    notices.collect()
}

/// What a session lacks that has no values in a dimension, and how to get one that has.
pub(super) struct Lack {
    pub what: &'static str,
    pub cure: &'static str,
}

impl Lack {
    pub fn of(dimension: Dimension) -> Self {
        const RECORD_AGAIN: &str = "OProfile and earlier releases did not record them, and perf does \
                                    not always. Record again with this release's operf.";
        const THREADS: &str = "Record with operf --separate-thread. thread: and --by=thread go by \
                               names, and need no ids.";
        const PROCESSES: &str = "Record with operf --separate-thread. pid: and --by=pid know \
                                 processes without that flag.";
        let (what, cure) = match dimension {
            Dimension::Label(key) => (key.what_is_recorded(), key.how_to_record()),
            Dimension::Process => ("process ids", PROCESSES),
            Dimension::ThreadId => ("thread ids", THREADS),
            Dimension::Cpu => ("CPU numbers", "Record with operf --separate-cpu."),
            Dimension::Run | Dimension::Time => ("the times of samples", RECORD_AGAIN),
            Dimension::Event | Dimension::Application => unreachable!("every sample has these"),
        };
        Self { what, cure }
    }
}
