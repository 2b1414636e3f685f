//! The samples that every format is written from: those of one profile, or of the two sides of a
//! comparison.

use std::ops::Range;

use analysis::view::{RowOptions, ShareChange, SymbolList, differences};
use analysis::{
    ColumnCounts, Dimension, FunctionId, Group, NameId, NamedCode, Pairing, PairingRule,
    SelectedSample,
};
use profile::{Event, Notice};

use super::frames::{FrameTable, RowFrames};
use crate::HashSet;

/// One profile, or one side of a comparison.
pub struct ExportInput<'a> {
    /// The selection, named with [`Reach::Stacks`](analysis::Reach::Stacks).
    pub code: &'a NamedCode<'a>,
    /// What the reader should know before believing the figures.
    pub notices: Vec<Notice>,
}

/// How a format shows which group a stack is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupsAs {
    /// Frames and stacks stay as they are without groups. This is for JSON and pprof.
    Labels,
    /// Each stack starts with a frame such as `tid:7`.
    Frames,
    /// Each stack starts with a frame such as `tid:7 (worker)`, for people to read.
    NamedFrames,
}

/// What every format is written from.
pub struct Export<'a> {
    /// One profile, or the earlier and the later of a comparison.
    pub(super) sides: Vec<Side<'a>>,
    /// Which functions are the same on both sides of a comparison.
    pub(super) pairing: Option<Pairing<'a>>,
    pub(super) frames: FrameTable<'a>,
    pub(super) rows: &'a RowOptions,
    /// The rows that a threshold left, if there is one.
    listed: Option<HashSet<RowFrames>>,
}

/// The samples to export of one profile.
pub(super) struct Side<'a> {
    pub code: &'a NamedCode<'a>,
    pub notices: Vec<Notice>,
    /// The totals that percentages are relative to, which include the samples that a threshold
    /// removed.
    pub totals: ColumnCounts,
    pub samples: Vec<&'a SelectedSample>,
    /// The groups that have samples.
    pub groups: Vec<ExportGroup<'a>>,
    pub events: Vec<&'a Event>,
    /// For each column, its index in `events`.
    pub event_of_column: Vec<usize>,
}

pub(super) struct ExportGroup<'a> {
    pub group: &'a Group,
    /// The outermost frame of the group's stacks, if groups are frames.
    pub frame: Option<usize>,
    /// The group's totals, which include the samples that a threshold removed.
    pub totals: ColumnCounts,
    /// The group's part of the side's samples.
    pub samples: Range<usize>,
}

impl<'a> Export<'a> {
    /// Takes the samples of the rows that reach the threshold of `rows` in all groups together. Two
    /// inputs are paired as for `--changes`.
    pub fn new(inputs: Vec<ExportInput<'a>>, rows: &'a RowOptions, groups_as: GroupsAs) -> Self {
        let codes = Vec::from_iter(inputs.iter().map(|input| input.code));
        let both = <[_; 2]>::try_from(&codes[..]).ok();
        let pairing = both.map(|both| Pairing::new(both, PairingRule::ByName));
        let frames = FrameTable::new(&codes, pairing.as_ref(), rows.order.long_names);
        let mut export = Self {
            sides: Vec::new(),
            pairing,
            frames,
            rows,
            listed: None,
        };
        export.listed = (rows.threshold > 0.0).then(|| export.rows_above_threshold(&codes));
        for input in inputs {
            export.add_side(input, groups_as);
        }
        export
    }

    fn rows_above_threshold(&self, codes: &[&'a NamedCode<'a>]) -> HashSet<RowFrames> {
        let whole = |code: &'a NamedCode<'a>| {
            SymbolList::of_groups(
                code,
                std::slice::from_ref(&code.selection.whole),
                self.rows.inclusive,
            )
        };
        let mut lists = match &self.pairing {
            Some(pairing) => differences(pairing, pairing.codes.map(whole)),
            None => whole(codes[0]),
        };
        lists[0].apply_threshold(self.rows.threshold);
        let rows = lists[0].rows.iter().map(|row| {
            let is_earlier = row.change == Some(ShareChange::Removed);
            let side = if is_earlier { 0 } else { codes.len() - 1 };
            self.frames.of_row(side, row.function.id, row.app.id)
        });
        rows.collect()
    }

    fn add_side(&mut self, ExportInput { code, notices }: ExportInput<'a>, groups_as: GroupsAs) {
        let (side, selection) = (self.sides.len(), code.selection);
        let (mut samples, mut groups) = (Vec::new(), Vec::new());
        for group in &selection.groups {
            let (first, mut totals) = (samples.len(), ColumnCounts::default());
            for (sample, function) in code.samples_of(group) {
                totals.add(sample.column, sample.count);
                if self.lists(side, function.id, sample.app) {
                    samples.push(sample);
                }
            }
            if !totals.is_zero() {
                let key = group.key.as_ref().filter(|_| groups_as != GroupsAs::Labels);
                let name = group
                    .name
                    .as_deref()
                    .filter(|_| groups_as == GroupsAs::NamedFrames);
                let frame = key.map(|key| self.frames.add_group(key, name));
                groups.push(ExportGroup {
                    group,
                    frame,
                    totals,
                    samples: first..samples.len(),
                });
            }
        }
        self.sides.push(Side {
            code,
            notices,
            totals: groups.iter().map(|group| &group.totals).sum(),
            samples,
            groups,
            events: selection.columns.events(),
            event_of_column: selection.columns.event_indexes(),
        });
    }

    pub(super) fn group_by(&self) -> Option<Dimension> {
        self.latest().code.selection.query.group_by
    }

    /// The scope of each side, and what time its wall clock stands for.
    pub(super) fn selection_lines(&self) -> Vec<String> {
        let sides = self.sides.iter();
        Vec::from_iter(sides.flat_map(|side| crate::text::selection_lines(side.code.selection)))
    }

    /// Whether the threshold leaves the row of `function` in `app`.
    pub(super) fn lists(&self, side: usize, function: FunctionId, app: NameId) -> bool {
        let listed = self.listed.as_ref();
        listed.is_none_or(|rows| rows.contains(&self.frames.of_row(side, function, app)))
    }

    /// Whether no sample is left to show. In a comparison only the later profile counts.
    pub fn is_empty(&self) -> bool {
        self.latest().samples.is_empty()
    }

    /// Why some samples have no callers, if they were not recorded with their stacks.
    pub(super) fn lack_of_stacks(&self) -> Option<&'static str> {
        self.sides
            .iter()
            .find_map(|side| side.code.selection.stacks().lack())
    }

    pub(super) fn latest(&self) -> &Side<'a> {
        &self.sides[self.sides.len() - 1]
    }
}

impl Side<'_> {
    pub fn total(&self) -> u64 {
        (self.totals.iter()).fold(0, |sum, (_, count)| sum.saturating_add(count))
    }
}
