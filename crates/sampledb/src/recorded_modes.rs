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

/// The selected events of some sessions.
#[derive(Default)]
pub struct RecordedModes {
    /// Each event in each of its modes, with the first session that has it so.
    known: Vec<RecordedEvent>,
    /// The events of OProfile's sample trees, which do not record modes.
    in_trees: Vec<Event>,
}

#[derive(Clone)]
struct RecordedEvent {
    event: Event,
    modes: Modes,
    session: PathBuf,
}

impl RecordedModes {
    pub fn of(sessions: &[&Session], is_selected: impl Fn(&Event) -> bool) -> Self {
        let mut all = Self::default();
        for session in sessions {
            let events = session.profile.events().map(|(_, event)| event.clone());
            for event in events.filter(&is_selected) {
                match session.tree_files.is_empty() {
                    true => all.add_known(RecordedEvent {
                        modes: Modes::of(&event),
                        event,
                        session: session.path.clone(),
                    }),
                    false => all.add_from_tree(event),
                }
            }
        }
        all
    }

    /// Adds the events of further sessions.
    pub fn append(&mut self, later: Self) {
        later
            .known
            .into_iter()
            .for_each(|event| self.add_known(event));
        later
            .in_trees
            .into_iter()
            .for_each(|event| self.add_from_tree(event));
    }

    fn add_known(&mut self, new: RecordedEvent) {
        let is_same =
            |old: &RecordedEvent| old.modes == new.modes && old.event.measures_same_as(&new.event);
        if !self.known.iter().any(is_same) {
            self.known.push(new);
        }
    }

    fn add_from_tree(&mut self, new: Event) {
        if !self.in_trees.iter().any(|old| old.measures_same_as(&new)) {
            self.in_trees.push(new);
        }
    }

    /// `sum`, which is that of the sessions, with the right modes in its events.
    ///
    /// A tree's samples may be of either mode, but in a sum an event keeps the modes that it was first
    /// added with. So an event that is in a tree, and excludes a mode in another session, gets both.
    pub fn widen(&self, sum: Profile) -> Profile {
        let is_in_a_tree = |event: &Event| self.in_trees.iter().any(|e| e.measures_same_as(event));
        let narrow = self.known.iter().filter(|known| known.modes != Modes::Both);
        let mut widened = Profile::default();
        for known in narrow.filter(|known| is_in_a_tree(&known.event)) {
            widened.add_event(Modes::Both.given_to(&known.event));
        }
        if widened.events().len() == 0 {
            return sum;
        }
        widened.merge(&sum);
        widened
    }

    /// Fails if events that would share a column differ in their modes.
    pub fn check_sum(&self) -> Result<()> {
        self.check(self, "add up", Event::measures_same_as)
    }

    /// Fails if an event has other modes in `later`. Sampling counts do not matter here, since a
    /// comparison is of shares.
    pub fn check_comparison(&self, later: &Self) -> Result<()> {
        let has_peer = |ours: &&RecordedEvent| {
            (later.known.iter())
                .any(|peer| is_same_kind(&ours.event, &peer.event) && ours.modes == peer.modes)
        };
        let unmatched = Self {
            known: Vec::from_iter(self.known.iter().filter(|ours| !has_peer(ours)).cloned()),
            in_trees: Vec::new(),
        };
        unmatched.check(later, "compare", is_same_kind)
    }

    fn check(&self, other: &Self, verb: &str, pairs: fn(&Event, &Event) -> bool) -> Result<()> {
        for ours in &self.known {
            let conflicts = |theirs: &&RecordedEvent| {
                pairs(&ours.event, &theirs.event) && ours.modes != theirs.modes
            };
            if let Some(theirs) = other.known.iter().find(conflicts) {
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

fn is_same_kind(a: &Event, b: &Event) -> bool {
    (&a.name, a.unit_mask) == (&b.name, b.unit_mask)
}
