//! What a report is about: the selected samples of all sessions, and the means to name them.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use report::{
    ColumnCounts, NamedCode, Naming, SampleSelection, SelectionOptions, SourceSearch, Specification,
};
use sampledb::{RecordedModes, SessionStore, empty_sum};
use symbols::Locator;

use super::{Loaded, no_match, source_search, timeline, with_progress};
use crate::cli;

/// The share of a column, in percent, from which an image is worth its debug information.
pub(super) const HOT_PERCENT: f64 = 5.0;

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
        with_progress("Merging sessions", || {
            profiles.for_each(|more| profile.merge(&more))
        });
        for &options in attempts {
            let select = || SampleSelection::new(profile, spec, options, &locator);
            let mut selection = with_progress("Selecting samples", select);
            if !selection.is_empty() {
                selection.narrowed = narrowed;
                for line in timeline::missing_ids(spec, &[&selection.profile]) {
                    cli::tell(format!("warning: {line}"));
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

    /// Names the selection's frames. Call [`SelectedProfile::warn_of_images`] once the report has
    /// looked up all that it needs.
    pub fn code(&self, naming: &Naming) -> NamedCode<'_> {
        with_progress("Reading symbols", || {
            NamedCode::new(&self.selection, &self.locator, naming)
        })
    }

    /// Says which binaries were missing or changed and, on a terminal, how to get better names.
    pub fn warn_of_images(&self, code: &NamedCode, needs_lines: bool) {
        self.warn_of_new_problems(code);
        if io::stderr().is_terminal() {
            debuginfo_hints(code, needs_lines).for_each(cli::tell);
        }
    }

    /// Tells of the problems with binaries that have not been told of yet.
    pub fn warn_of_new_problems(&self, code: &NamedCode) {
        let mut images: Vec<_> = code.images().collect();
        images.sort_by_key(|&(image, _)| self.selection.name_of(image).id);
        let problems = images.iter().flat_map(|(_, symbols)| symbols.problems());
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        for problem in problems.map(|problem| problem.to_string()) {
            for line in problem.lines().filter(|&line| told.insert(line.to_owned())) {
                cli::tell(line);
            }
        }
    }

    pub fn sources(&self) -> SourceSearch {
        source_search(&self.locations, &self.locator)
    }
}

/// For each image in which much time has no name, or no line, what to install.
fn debuginfo_hints(code: &NamedCode, needs_lines: bool) -> impl Iterator<Item = String> {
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
