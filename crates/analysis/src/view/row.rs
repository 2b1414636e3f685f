//! One row of a flat profile or a call graph.

use profile::{LinkAddr, Offset};
use symbols::SourceLine;

use crate::{ColumnCounts, FunctionId, NameId, NamedCode, NamedImage, ResolvedFunction, share};

/// The samples of one function in one application.
#[derive(Clone)]
pub struct SymbolRow<'a> {
    pub function: &'a ResolvedFunction<'a>,
    pub app: &'a NamedImage,
    /// The samples that fell in the function itself.
    pub counts: ColumnCounts,
    /// The samples that had the function anywhere on their stacks, if those were counted.
    pub inclusive: Option<ColumnCounts>,
    /// The sampled addresses in ascending order, once
    /// [`SymbolList::add_details`](super::SymbolList::add_details) has run.
    pub details: Vec<Detail>,
    /// In a comparison, how the row differs from the first profile's.
    pub change: Option<ShareChange>,
}

/// A sampled address.
#[derive(Clone, Debug)]
pub struct Detail {
    pub offset: Offset,
    pub address: LinkAddr,
    pub counts: ColumnCounts,
    /// The source position, once [`SymbolList::add_lines`](super::SymbolList::add_lines) has run.
    pub line: Option<SourceLine>,
}

impl<'a> SymbolRow<'a> {
    pub(super) fn new(code: &'a NamedCode<'a>, (function, app): (FunctionId, NameId)) -> Self {
        Self {
            function: code.function(function),
            app: code.selection.name(app),
            counts: ColumnCounts::default(),
            inclusive: None,
            details: Vec::new(),
            change: None,
        }
    }

    pub(crate) fn key(&self) -> (FunctionId, NameId) {
        (self.function.id, self.app.id)
    }

    /// The counts by which the row is sorted, compared and held against a threshold: the inclusive
    /// ones, if it has those.
    pub fn weight(&self) -> &ColumnCounts {
        self.inclusive.as_ref().unwrap_or(&self.counts)
    }

    /// Whether the application's name is not enough to tell which image the function is in.
    pub fn needs_image_name(&self) -> bool {
        self.function.image_name.id != self.app.id || self.function.build.is_some()
    }
}

/// How a function's share of the samples differs between two profiles.
#[derive(Clone, Debug, PartialEq)]
pub enum ShareChange {
    /// Only the second profile has the function.
    Added,
    /// Only the first profile has the function, and the row's counts are from that profile.
    Removed,
    /// For each column, how much the function's share grew, as a fraction of its first share.
    Grew(Vec<f64>),
}

impl ShareChange {
    /// The change of a row that both sides have, from its `counts` and the `totals` on each side.
    pub(super) fn between(
        counts: [&ColumnCounts; 2],
        totals: [&ColumnCounts; 2],
        columns: usize,
    ) -> Self {
        let growth = |column| {
            let [before, after] =
                [0, 1].map(|side| share(counts[side].get(column), totals[side].get(column)));
            if before == 0.0 {
                0.0
            } else {
                (after - before) / before
            }
        };
        Self::Grew((0..columns).map(growth).collect())
    }

    pub(super) fn reaches(&self, percent: f64) -> bool {
        match self {
            Self::Grew(growth) => growth.iter().any(|g| (g * 100.0).abs() >= percent),
            Self::Added | Self::Removed => true,
        }
    }
}
