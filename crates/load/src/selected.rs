//! What a report is about: the selected samples of all sessions, and the means to name them.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use analysis::notices::crowded_out_events;
use analysis::{NamedCode, Naming, SampleSelection, SelectionInput};
use profile::Notice;
use sampledb::{RecordedModes, SessionStore};
use sources::SourceSearch;
use symbols::Locator;

use crate::{Loaded, Observer, Result, no_match, notices, source_search};

pub struct SelectedProfile {
    pub selection: SampleSelection,
    pub modes: RecordedModes,
    /// The lines of the warnings about binaries so far.
    told: Mutex<HashSet<String>>,
    locator: Locator,
    locations: Vec<SessionStore>,
}

impl SelectedProfile {
    /// Applies the query of each side to the sum of its sessions. It fails if a side is empty.
    pub fn of_sides(mut sides: Vec<Loaded>, observer: &impl Observer) -> Result<Vec<Self>> {
        let mut inputs = Vec::new();
        for side in &mut sides {
            side.modes.check_sum()?;
            inputs.push(SelectionInput {
                profile: side.modes.widen(std::mem::take(&mut side.sum)),
                scope: side.scope.clone(),
                query: &side.query,
                locator: &side.locator,
            });
        }
        let selections = observer.during("Selecting samples", || SampleSelection::of_sides(inputs));
        (BTreeSet::from_iter(selections.iter().filter_map(crowded_out_events)).into_iter())
            .for_each(|notice| observer.tell(notice));
        let selected = (sides.into_iter().zip(selections)).map(|(side, selection)| {
            let (spec, profiles) = (&side.query.spec, [&selection.profile]);
            if selection.is_empty() {
                return Err(no_match::too_strict(
                    spec,
                    side.query.group_by,
                    &profiles,
                    &side.locations,
                ));
            }
            (notices::missing_ids(spec, &profiles).into_iter())
                .for_each(|notice| observer.tell(notice));
            Ok(Self {
                selection,
                modes: side.modes,
                told: Mutex::default(),
                locator: side.locator,
                locations: side.locations,
            })
        });
        selected.collect()
    }

    /// Names the selection's frames.
    pub fn code(&self, naming: &Naming, observer: &impl Observer) -> NamedCode<'_> {
        observer.during("Reading symbols", || {
            NamedCode::new(&self.selection, &self.locator, naming)
        })
    }

    /// Says which binaries were missing or changed, each only once. Call it when the report has
    /// looked up all that it needs.
    pub fn warn_of_new_problems(&self, code: &NamedCode, observer: &impl Observer) {
        let mut images: Vec<_> = code.images().collect();
        images.sort_by_key(|&(image, _)| self.selection.name_of(image).id);
        let problems = images.iter().flat_map(|(_, symbols)| symbols.problems());
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        for notice in problems.map(|problem| problem.notice()) {
            // Several problems can have one explanation, which is given only with the first.
            let new = notice
                .evidence
                .lines()
                .filter(|&line| told.insert(line.to_owned()));
            let evidence = Vec::from_iter(new).join("\n");
            if !evidence.is_empty() {
                observer.tell(Notice { evidence, ..notice });
            }
        }
    }

    pub fn sources(&self) -> SourceSearch {
        source_search(&self.locations, &self.locator)
    }
}
