//! The flat profile: a row for each function in each application.

use profile::{LinkAddr, Offset};
use rayon::prelude::*;
use symbols::SourceLine;

use super::{CallTree, Change, Order};
use crate::counts::sum_by_key;
use crate::{Code, Counts, Function, FunctionId, HashMap, ImageName, IndexMap, NameId};

#[derive(Clone)]
pub struct Row<'a> {
    pub function: &'a Function<'a>,
    pub app: &'a ImageName,
    /// The samples that fell in the function itself.
    pub counts: Counts,
    /// The samples that had it anywhere on their stacks, if those were counted.
    pub inclusive: Option<Counts>,
    /// In ascending order, once [`SymbolList::add_details`] has run.
    pub details: Vec<Detail>,
    /// In a comparison, how it differs from the first profile.
    pub change: Option<Change>,
}

/// A sampled address.
#[derive(Clone, Debug)]
pub struct Detail {
    pub offset: Offset,
    pub address: LinkAddr,
    pub counts: Counts,
    /// Set by [`SymbolList::add_lines`].
    pub line: Option<SourceLine>,
}

pub struct SymbolList<'a> {
    pub totals: Counts,
    pub rows: Vec<Row<'a>>,
    /// Whether the selection has several applications, listed or not.
    pub has_several_apps: bool,
}

impl<'a> Row<'a> {
    pub(super) fn new(code: &'a Code<'a>, (function, app): (FunctionId, NameId)) -> Self {
        Self {
            function: code.function(function),
            app: code.selection.name(app),
            counts: Counts::default(),
            inclusive: None,
            details: Vec::new(),
            change: None,
        }
    }

    pub(crate) fn key(&self) -> (FunctionId, NameId) {
        (self.function.id, self.app.id)
    }

    /// The counts that it is sorted, compared and held against a threshold by.
    pub fn weight(&self) -> &Counts {
        self.inclusive.as_ref().unwrap_or(&self.counts)
    }

    /// Whether the application's name is not enough to tell which image it is in.
    pub fn needs_image_name(&self) -> bool {
        self.function.image_name.id != self.app.id || self.function.build.is_some()
    }
}

impl<'a> SymbolList<'a> {
    /// The selected functions that have samples, by image path, then by offset.
    pub fn new(code: &'a Code<'a>) -> Self {
        let mut list = Self::unfiltered(code);
        list.rows.retain(|row| row.function.is_selected);
        list.totals = list.rows.iter().map(|row| &row.counts).sum();
        list
    }

    pub(super) fn unfiltered(code: &'a Code<'a>) -> Self {
        let samples = code.selection.samples.iter().filter_map(|sample| {
            let function = *code.functions_on(sample.stack).last()?;
            Some(((function, sample.app), sample.column, sample.count))
        });
        let rows = sum_by_key(samples).into_iter();
        let rows: Vec<_> = rows
            .map(|(key, counts)| Row {
                counts,
                ..Row::new(code, key)
            })
            .collect();
        Self {
            totals: rows.iter().map(|row| &row.counts).sum(),
            rows,
            has_several_apps: code.selection.has_several_apps(),
        }
    }

    /// The selected functions that are on any stack, with their inclusive counts. The totals
    /// are of all samples, since a function that is not listed still counts in its callers.
    /// `code` must reach the stacks.
    pub fn inclusive(code: &'a Code<'a>) -> Self {
        let mut list = Self::unfiltered(code);
        let trees = CallTree::of_samples(code, code.all_samples().map(|(sample, _)| sample));
        let calls = trees.iter().enumerate().flat_map(|(column, tree)| {
            tree.inclusive()
                .into_iter()
                .map(move |(function, app, count)| {
                    let app = app.unwrap_or_else(|| code.function(function).image_name.id);
                    ((function, app), column, count)
                })
        });
        // Both are in the order of their keys, and each row with samples is on some stack.
        let mut sampled = std::mem::take(&mut list.rows).into_iter().peekable();
        for (key, inclusive) in sum_by_key(calls) {
            let row = sampled.next_if(|row| row.key() == key);
            list.rows.push(Row {
                inclusive: Some(inclusive),
                ..row.unwrap_or_else(|| Row::new(code, key))
            });
        }
        list.rows.retain(|row| row.function.is_selected);
        list
    }

    /// Keeps the rows that have `percent` of any column; in a comparison, that changed by it.
    pub fn apply_threshold(&mut self, percent: f64) {
        self.rows.retain(|row| match &row.change {
            Some(change) => change.reaches(percent),
            None => row.weight().reaches(percent, &self.totals),
        });
    }

    pub fn sort(&mut self, order: &Order) {
        order.sort(&mut self.rows, |row| row);
    }

    /// Gives each row its sampled addresses. `code` must keep builds apart.
    pub fn add_details(&mut self, code: &Code) {
        let listed = self.rows.iter().map(|row| (row.key(), Vec::new()));
        let mut samples: HashMap<_, _> = listed.collect();
        for (sample, function) in code.all_samples() {
            if let Some(samples) = samples.get_mut(&(function.id, sample.app)) {
                samples.push((sample.leaf.offset, sample.column, sample.count));
            }
        }
        for row in &mut self.rows {
            let samples = samples.remove(&row.key()).unwrap_or_default();
            let details = sum_by_key(samples.into_iter())
                .into_iter()
                .map(|(offset, counts)| Detail {
                    offset,
                    address: row.function.symbols().address_of(offset),
                    counts,
                    line: None,
                });
            row.details = details.collect();
        }
    }

    /// Finds the source positions of the rows and their details, for each image in parallel.
    pub fn add_lines(&mut self) {
        let mut by_image = IndexMap::<_, Vec<_>>::default();
        for row in &mut self.rows {
            by_image.entry(row.function.image).or_default().push(row);
        }
        let images: Vec<_> = by_image.into_values().collect();
        images.into_par_iter().flatten_iter().for_each(|row| {
            row.function.line();
            for detail in &mut row.details {
                detail.line = row.function.symbols().line_at(detail.offset);
            }
        });
    }
}
