//! What a report is about: the selected samples of all sessions, and the means to name them.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use analysis::{ColumnCounts, NamedCode, Naming, SampleSelection, SelectionOptions, Specification};
use sampledb::{RecordedModes, SessionStore, empty_sum};
use sources::SourceSearch;
use symbols::Locator;

use crate::{Loaded, Observer, Result, no_match, source_search, timeline};

/// The share of a column, in percent, from which an image is worth a hint.
pub const HOT_PERCENT: f64 = 5.0;

pub struct SelectedProfile {
    pub selection: SampleSelection,
    pub modes: RecordedModes,
    /// The lines of the warnings about binaries so far.
    told: Mutex<HashSet<String>>,
    locator: Locator,
    locations: Vec<SessionStore>,
}

impl SelectedProfile {
    /// Merges the sessions, and selects by the first of `attempts` that leaves any samples.
    pub fn select(
        loaded: Loaded,
        spec: &Specification,
        attempts: &[SelectionOptions],
        observer: &impl Observer,
    ) -> Result<Self> {
        let Loaded {
            locator,
            locations,
            sessions,
            narrowed,
        } = loaded;
        let all = Vec::from_iter(sessions.iter().map(|loaded| &loaded.session));
        let modes = RecordedModes::of(&all, |event| spec.admits_event(event));
        modes.check_sum()?;
        let mut profile = empty_sum(&all);
        let mut profiles = sessions.into_iter().map(|loaded| loaded.session.profile);
        if profile.events().len() == 0 {
            profile = profiles.next().unwrap_or_default();
        }
        observer.during("Merging sessions", || {
            profiles.for_each(|more| profile.merge(&more))
        });
        for &options in attempts {
            let select = || SampleSelection::new(profile, spec, options, &locator);
            let mut selection = observer.during("Selecting samples", select);
            if !selection.is_empty() {
                selection.narrowed = narrowed;
                for line in timeline::missing_ids(spec, &[&selection.profile]) {
                    observer.tell(format!("warning: {line}"));
                }
                return Ok(Self {
                    selection,
                    modes,
                    told: Mutex::default(),
                    locator,
                    locations,
                });
            }
            profile = selection.profile;
        }
        Err(no_match::too_strict(spec, &[&profile], &locations))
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
        for problem in problems.map(|problem| problem.notice().to_string()) {
            for line in problem.lines().filter(|&line| told.insert(line.to_owned())) {
                observer.tell(line);
            }
        }
    }

    pub fn sources(&self) -> SourceSearch {
        source_search(&self.locations, &self.locator)
    }
}

/// For each image in which much time has no name, or no line, what to install.
pub fn debuginfo_hints(code: &NamedCode, needs_lines: bool) -> impl Iterator<Item = String> {
    let mut totals = ColumnCounts::default();
    let mut wanting = BTreeMap::new();
    for (sample, function) in code.samples() {
        totals.add(sample.column, sample.count);
        if needs_lines || function.symbols().is_unnamed(&function.symbol) {
            let (_, counts) = wanting
                .entry(function.image)
                .or_insert((function, ColumnCounts::default()));
            counts.add(sample.column, sample.count);
        }
    }
    let hot = wanting
        .into_values()
        .filter(move |(_, counts)| counts.reaches(HOT_PERCENT, &totals));
    hot.map(|(function, _)| function.symbols())
        .filter(|symbols| !symbols.has_debug_info())
        .filter_map(|symbols| symbols.debuginfo_hint())
}
