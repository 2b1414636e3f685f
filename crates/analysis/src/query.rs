//! What a report asks of one profile.

use std::path::PathBuf;

use profile::{FrameView, LabelKey, Profile};

use crate::{Dimension, Specification, is_traced};

/// Which samples a report is about, and how they are divided into groups and columns.
#[derive(Clone, Debug)]
pub struct Query {
    pub spec: Specification,
    pub dependents: Dependents,
    pub frames: FrameView,
    /// Without a dimension, all samples are one group.
    pub group_by: Option<Dimension>,
    /// The dimensions whose values get columns, in the order by which the columns are sorted.
    /// Events always get columns, and are sorted by last unless they are listed here.
    pub columns: Vec<Dimension>,
    pub capacity: Capacity,
    /// The most intervals into which time is divided. Otherwise they are as narrow as the slices.
    pub most_intervals: Option<u64>,
    /// Lists each image as its own application.
    pub merges_applications: bool,
    /// Counts the unit masks of one event in one column.
    pub merges_unit_masks: bool,
    /// Makes one function of all versions of a compiled method, in all processes.
    pub merges_jit: bool,
    /// Divides unnamed code into functions, which are named by their addresses.
    pub splits_unnamed: bool,
    pub arcs: Arcs,
    /// An image's shown path begins with the first of these directories that its file lies below.
    pub shown_roots: Vec<PathBuf>,
}

/// Which columns an output can hold. Tracing adds two events that nobody chose one by one, so those give
/// way where there is no room for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capacity {
    Everything,
    /// Columns that differ in their events or in their ids, but not in both.
    OneDimension,
    OneEvent,
}

/// Whether the samples in an application's libraries, and its kernel time, are selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependents {
    Included,
    Excluded,
    /// Dependents are selected only if nothing else is.
    AsLastResort,
}

/// Whether call arcs are selected. An arc goes by its caller's image, wherever its sample fell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arcs {
    Never,
    /// Only from a profile that has arcs in place of stacks.
    InPlaceOfStacks,
    Always,
}

impl Query {
    /// One group of what `spec` selects, with a column for each id that was recorded apart.
    pub fn new(spec: Specification) -> Self {
        Self {
            spec,
            dependents: Dependents::Included,
            frames: FrameView::Language,
            group_by: None,
            columns: vec![Dimension::Cpu, Dimension::Process, Dimension::ThreadId],
            capacity: Capacity::Everything,
            most_intervals: None,
            merges_applications: false,
            merges_unit_masks: false,
            merges_jit: false,
            splits_unnamed: false,
            arcs: Arcs::Never,
            shown_roots: Vec::new(),
        }
    }

    /// The query without columns for the dimensions in `merged`.
    pub fn without_columns(mut self, merged: &[Dimension]) -> Self {
        self.columns.retain(|dimension| !merged.contains(dimension));
        self
    }

    /// The query with all that OProfile can merge: ids, unit masks and applications, but not JIT code.
    pub fn merging_all(self) -> Self {
        Self {
            merges_applications: true,
            merges_unit_masks: true,
            ..self.without_columns(&Dimension::IDS)
        }
    }

    /// The dimensions that divide the samples, into groups or into columns.
    pub fn divisions(&self) -> impl Iterator<Item = Dimension> {
        self.group_by.iter().chain(&self.columns).copied()
    }

    /// Drops from `profile`, which has been [cut](crate::Cut), the slices and the labels that the
    /// query does not divide it by.
    pub fn coarsen(&self, profile: &mut Profile) {
        // The statistics of calls are the more exact, the fewer calls share a cell.
        if profile.events().any(|(_, event)| is_traced(event)) {
            return;
        }
        let divides_by = |dimension| self.divisions().any(|other| other == dimension);
        let is_needed = |&key: &LabelKey| {
            divides_by(Dimension::Label(key))
                || key == LabelKey::Thread && self.group_by == Some(Dimension::ThreadId)
        };
        let keys = Vec::from_iter(LabelKey::ALL.into_iter().filter(is_needed));
        profile.coarsen_timeline(
            divides_by(Dimension::Time) || divides_by(Dimension::Run),
            &keys,
        );
    }

    /// Whether the profile must be read with its cells. A thread's id is listed with the thread's name.
    pub fn needs_timeline(&self) -> bool {
        let filtered = self
            .spec
            .conditions()
            .iter()
            .map(|condition| condition.dimension);
        self.group_by == Some(Dimension::ThreadId)
            || filtered
                .chain(self.divisions())
                .any(Dimension::is_in_timeline)
    }
}
