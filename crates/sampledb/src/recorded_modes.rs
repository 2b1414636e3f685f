//! Sessions that sampled one event in different modes: user space, the kernel, or both.
//!
//! The modes are no part of a column's title. A sum or a comparison of such sessions would pass
//! for one measurement, and its shares would be wrong.

use std::path::PathBuf;

use profile::{Event, Profile};

use crate::Session;
use crate::sampled_modes::Modes;

/// Two sessions whose samples of one event must not be added up or compared.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ModesDiffer(String);

type Result<T> = std::result::Result<T, ModesDiffer>;

/// The selected events whose modes are known.
pub struct RecordedModes(Vec<RecordedEvent>);

#[derive(Clone)]
struct RecordedEvent {
    event: Event,
    modes: Modes,
    session: PathBuf,
}

impl RecordedModes {
    pub fn of(sessions: &[&Session], is_selected: impl Fn(&Event) -> bool) -> Self {
        let known = sessions.iter().filter(|session| knows_modes(session));
        let events = known.flat_map(|session| {
            let events = session.profile.events().map(|(_, event)| event);
            events
                .filter(|event| is_selected(event))
                .map(|event| RecordedEvent {
                    event: event.clone(),
                    modes: Modes::of(event),
                    session: session.path.clone(),
                })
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
        let has_peer = |ours: &&RecordedEvent| {
            (later.0.iter())
                .any(|peer| is_same_kind(&ours.event, &peer.event) && ours.modes == peer.modes)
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
        for ours in &self.0 {
            let conflicts = |theirs: &&RecordedEvent| {
                pairs(&ours.event, &theirs.event) && ours.modes != theirs.modes
            };
            if let Some(theirs) = other.0.iter().find(conflicts) {
                return Err(ModesDiffer(format!(
                    "cannot {verb} samples of {} that were taken in different modes: {} has {}, \
                     and {} has {}. Report on each by itself, or record both in the same modes.",
                    ours.event.name,
                    ours.session.display(),
                    ours.modes,
                    theirs.session.display(),
                    theirs.modes,
                )));
            }
        }
        Ok(())
    }
}

/// An empty profile to add `sessions` to.
///
/// A sample tree does not record modes, so its samples may be of either. In a sum, an event keeps
/// the modes that it was first added with. So an event that is in a tree, and excludes a mode in
/// another session, is added here first with both modes.
pub fn empty_sum(sessions: &[&Session]) -> Profile {
    let events = |known: bool| {
        let sessions = sessions
            .iter()
            .filter(move |session| knows_modes(session) == known);
        sessions.flat_map(|session| session.profile.events().map(|(_, event)| event))
    };
    let narrow = events(true).filter(|event| Modes::of(event) != Modes::Both);
    let shared = narrow.filter(|event| events(false).any(|other| other.measures_same_as(event)));
    let mut sum = Profile::default();
    for event in shared {
        sum.add_event(Modes::Both.given_to(event));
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
