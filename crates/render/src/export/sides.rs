//! The samples that every format is written from: those of one profile, or of the two sides of a
//! comparison.

use analysis::changes::Changes;
use analysis::view::{Part, ShareChange, SymbolList, SymbolRow};
use analysis::{
    By, CallerInfo, ColumnCounts, FunctionId, NameId, NamedCode, SelectedSample, columns_by_event,
    events_of_columns,
};
use profile::Event;
use sources::SourceSearch;
use symbols::Demangling;

use super::frames::FrameTable;
use super::groups::{ExportGroup, GroupsAs};
use crate::HashSet;

/// One profile, or one side of a comparison.
pub struct ExportInput<'a> {
    /// The selection, named with [`Reach::Stacks`](analysis::Reach::Stacks).
    pub code: &'a NamedCode<'a>,
    pub sources: SourceSearch,
    /// What the reader should know before believing the figures.
    pub warnings: Vec<String>,
}

/// What every format is written from.
pub struct Export<'a> {
    /// One profile, or the earlier and the later of a comparison.
    pub(super) sides: Vec<Side<'a>>,
    pub(super) frames: FrameTable<'a>,
    /// The frames of the function and the application of each row that a threshold left.
    listed: Option<HashSet<(usize, Option<usize>)>>,
    /// What the samples are divided by, if they are, and how that is shown.
    pub(super) division: Option<(By, GroupsAs)>,
    /// The verdicts on a comparison, for the formats that hold them.
    pub changes: Option<&'a Changes>,
    /// How functions are named, if the sides are paired as for `--changes`.
    pub(super) paired_by: Option<Demangling>,
}

/// The samples to export of one profile.
pub(super) struct Side<'a> {
    pub(super) code: &'a NamedCode<'a>,
    pub(super) sources: SourceSearch,
    pub(super) warnings: Vec<String>,
    /// The totals that percentages are relative to, which include the samples that a threshold
    /// removed.
    pub(super) totals: ColumnCounts,
    pub(super) samples: Vec<&'a SelectedSample>,
    /// The distinct events, each with the columns that count it.
    pub(super) events: Vec<(&'a Event, Vec<usize>)>,
    /// The same samples in groups, if the export is divided.
    pub(super) groups: Vec<ExportGroup<'a>>,
}

impl<'a> Export<'a> {
    /// Takes the samples of the rows in `listed`, or all samples if that is `None`. `listed` is the
    /// flat profile of the one input, or the comparison of the two.
    pub fn new(
        inputs: Vec<ExportInput<'a>>,
        listed: Option<&SymbolList>,
        long_names: bool,
    ) -> Self {
        Self::paired(inputs, listed, long_names, None)
    }

    /// Like [`new`](Self::new). With `paired_by`, the functions of a comparison are paired as for
    /// `--changes`, and not only by path and symbol.
    pub fn paired(
        inputs: Vec<ExportInput<'a>>,
        listed: Option<&SymbolList>,
        long_names: bool,
        paired_by: Option<Demangling>,
    ) -> Self {
        let codes = Vec::from_iter(inputs.iter().map(|input| input.code));
        let frames = FrameTable::new(&codes, long_names, paired_by);
        let row_key = |row: &SymbolRow| {
            let is_earlier = row.change == Some(ShareChange::Removed);
            let side = if is_earlier { 0 } else { inputs.len() - 1 };
            frames.of_row(side, row.function.id, row.app.id)
        };
        let mut export = Self {
            listed: listed.map(|list| list.rows.iter().map(row_key).collect()),
            sides: Vec::new(),
            division: None,
            changes: None,
            paired_by,
            frames,
        };
        for (side, input) in inputs.into_iter().enumerate() {
            let (totals, samples) = export.listed_samples(side, Part::whole(input.code));
            export.sides.push(Side {
                code: input.code,
                sources: input.sources,
                warnings: input.warnings,
                totals,
                samples,
                events: columns_by_event(input.code.selection),
                groups: Vec::new(),
            });
        }
        export
    }

    /// The totals of `part`, and its samples that the threshold leaves.
    pub(super) fn listed_samples(
        &self,
        side: usize,
        part: Part<'a>,
    ) -> (ColumnCounts, Vec<&'a SelectedSample>) {
        let (mut totals, mut samples) = (ColumnCounts::default(), Vec::new());
        for (sample, function) in part.selected() {
            totals.add(sample.column, sample.count);
            if self.lists(side, function.id, sample.app) {
                samples.push(sample);
            }
        }
        (totals, samples)
    }

    /// What each side was narrowed to, and what time its wall clock stands for.
    pub(super) fn scope(&self) -> Vec<String> {
        let sides = self.sides.iter();
        Vec::from_iter(sides.flat_map(|side| crate::text::scope_lines(side.code.selection)))
    }

    pub(super) fn lists(&self, side: usize, function: FunctionId, app: NameId) -> bool {
        let listed = self.listed.as_ref();
        listed.is_none_or(|rows| rows.contains(&self.frames.of_row(side, function, app)))
    }

    /// Whether no sample is left to show. In a comparison only the later profile counts.
    pub fn is_empty(&self) -> bool {
        self.latest().samples.is_empty()
    }

    /// Why some samples have no callers, if they were not recorded with their stacks.
    pub fn lack_of_stacks(&self) -> Option<&'static str> {
        let mut stacks = self.sides.iter().map(|side| side.code.selection.stacks());
        stacks.find_map(|stacks| match stacks {
            CallerInfo::Recorded => None,
            CallerInfo::ArcsOnly => Some(
                "this session has only call arcs, not whole stacks, so its functions are shown \
                 without callers",
            ),
            CallerInfo::Absent => {
                Some("this session has no stacks, so its functions are shown without callers")
            }
        })
    }

    pub(super) fn latest(&self) -> &Side<'a> {
        &self.sides[self.sides.len() - 1]
    }
}

impl Side<'_> {
    pub(super) fn total(&self) -> u64 {
        (self.totals.iter()).fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    /// For each column, its index into `events`.
    pub(super) fn events_of_columns(&self) -> Vec<usize> {
        events_of_columns(self.code.selection)
    }
}
