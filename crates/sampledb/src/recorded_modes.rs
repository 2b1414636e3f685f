//! Sessions that sampled one event in different modes: user space, the kernel, or both.
//!
//! The modes are no part of a column's title. A sum or a comparison of such sessions would pass
//! for one measurement, and its shares would be wrong.

use std::path::PathBuf;

use profile::{Event, Profile};

use crate::Session;

/// Two sessions whose samples of one event must not be added up or compared.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ModesDiffer(String);

type Result<T> = std::result::Result<T, ModesDiffer>;

/// The selected events whose modes are known, each with the path of its session.
pub struct RecordedModes(Vec<(Event, PathBuf)>);

impl RecordedModes {
    pub fn of(sessions: &[&Session], is_selected: impl Fn(&Event) -> bool) -> Self {
        let known = sessions.iter().filter(|session| knows_modes(session));
        let events = known.flat_map(|session| {
            let selected = session
                .profile
                .events()
                .filter(|(_, event)| is_selected(event));
            selected.map(|(_, event)| (event.clone(), session.path.clone()))
        });
        Self(events.collect())
    }

    /// Fails if events that would share a column differ in their modes.
    pub fn check_sum(&self) -> Result<()> {
        self.check(self, "add up", Event::measures_same_as)
    }

    /// Fails if an event has other modes in `later`. Sampling counts do not matter here, since a
    /// comparison is of shares.
    pub fn check_comparison(&self, later: &Self) -> Result<()> {
        let has_peer = |(event, _): &&(Event, PathBuf)| {
            (later.0.iter())
                .any(|(peer, _)| is_same_kind(event, peer) && modes(event) == modes(peer))
        };
        let unmatched = Self(
            self.0
                .iter()
                .filter(|ours| !has_peer(ours))
                .cloned()
                .collect(),
        );
        unmatched.check(later, "compare", is_same_kind)
    }

    fn check(&self, other: &Self, verb: &str, pairs: fn(&Event, &Event) -> bool) -> Result<()> {
        for (event, session) in &self.0 {
            let conflicts = |(e, _): &&(Event, _)| pairs(event, e) && modes(event) != modes(e);
            if let Some((conflicting, other_session)) = other.0.iter().find(conflicts) {
                return Err(ModesDiffer(format!(
                    "cannot {verb} samples of {} that were taken in different modes: {} has {}, \
                     and {} has {}. Report on each by itself, or record both in the same modes.",
                    event.name,
                    session.display(),
                    modes(event),
                    other_session.display(),
                    modes(conflicting),
                )));
            }
        }
        Ok(())
    }
}

/// An empty profile to add `sessions` to. A merged event is described by the first profile that
/// has it, so this has the events that exclude a mode in one session and are also in a sample
/// tree. Their sum may have samples of either mode, and so they exclude none.
pub fn empty_sum(sessions: &[&Session]) -> Profile {
    let events = |known: bool| {
        let sessions = sessions
            .iter()
            .filter(move |session| knows_modes(session) == known);
        sessions.flat_map(|session| session.profile.events().map(|(_, event)| event))
    };
    let narrow = events(true).filter(|event| event.excludes_kernel || event.excludes_user);
    let shared = narrow.filter(|event| events(false).any(|other| other.measures_same_as(event)));
    let mut sum = Profile::default();
    for event in shared {
        sum.add_event(Event {
            excludes_kernel: false,
            excludes_user: false,
            ..event.clone()
        });
    }
    sum
}

/// OProfile's sample tree does not record modes.
fn knows_modes(session: &Session) -> bool {
    session.tree_files.is_empty()
}

fn is_same_kind(a: &Event, b: &Event) -> bool {
    (&a.name, a.unit_mask) == (&b.name, b.unit_mask)
}

fn modes(event: &Event) -> &'static str {
    match (event.excludes_kernel, event.excludes_user) {
        (true, _) => "user space only",
        (_, true) => "the kernel only",
        _ => "user space and the kernel",
    }
}
