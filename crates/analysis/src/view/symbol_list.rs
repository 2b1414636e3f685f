//! The flat profile: a row for each function in each application.

use rayon::prelude::*;

use super::order::Order;
use super::part::Part;
use super::row::{Detail, SymbolRow};
use super::stack_walk::StackWalk;
use crate::counts::sum_by_key;
use crate::{ColumnCounts, FunctionId, HashMap, NameId, NamedCode, SelectedSample};

pub struct SymbolList<'a> {
    pub totals: ColumnCounts,
    pub rows: Vec<SymbolRow<'a>>,
    /// Whether the selection has several applications, listed or not.
    pub has_several_apps: bool,
}

impl<'a> SymbolList<'a> {
    /// The selected functions that have samples, by image path, then by offset.
    pub fn new(code: &'a NamedCode<'a>) -> Self {
        Self::unfiltered(Part::whole(code), code.selection.has_several_apps()).filtered()
    }

    pub(super) fn filtered(mut self) -> Self {
        self.rows.retain(|row| row.function.is_selected);
        self.totals = self.rows.iter().map(|row| &row.counts).sum();
        self
    }

    pub(super) fn unfiltered(part: Part<'a>, has_several_apps: bool) -> Self {
        let code = part.code;
        let samples = part.samples.iter().filter_map(|sample| {
            let function = *code.functions_on(sample.stack).last()?;
            Some(((function, sample.app), sample.column, sample.count))
        });
        // Most samples of a function are of one application and one column, and need no sorting.
        let is_dense = part.samples.len() > code.functions.len();
        let mut firsts =
            vec![(NameId(0), 0, 0_u64); if is_dense { code.functions.len() } else { 0 }];
        let others = Vec::from_iter(samples.filter(|&((function, app), column, count)| {
            match firsts.get_mut(function.0 as usize) {
                Some(first) if first.2 == 0 || (first.0, first.1) == (app, column as u32) => {
                    *first = (app, column as u32, first.2.saturating_add(count));
                    false
                }
                _ => true,
            }
        }));
        let firsts = (0..).zip(firsts).filter(|(_, (.., sum))| *sum > 0);
        let firsts =
            firsts.map(|(id, (app, column, sum))| ((FunctionId(id), app), column as usize, sum));
        let rows = sum_by_key(firsts.chain(others)).into_iter();
        let rows: Vec<_> = rows
            .map(|(key, counts)| SymbolRow {
                counts,
                ..SymbolRow::new(code, key)
            })
            .collect();
        Self {
            totals: rows.iter().map(|row| &row.counts).sum(),
            rows,
            has_several_apps,
        }
    }

    /// The selected functions that are on any stack, with their inclusive counts. The totals are of
    /// all samples, since a function that is not listed still counts in its callers. `code` must
    /// have been named with [`Reach::Stacks`](crate::Reach::Stacks).
    pub fn inclusive(code: &'a NamedCode<'a>) -> Self {
        let whole = Part::whole(code);
        Self::unfiltered(whole, code.selection.has_several_apps())
            .with_inclusive_counts(whole, &StackWalk::new(code))
    }

    /// Completes the unfiltered list of `part`.
    pub(super) fn with_inclusive_counts(mut self, part: Part<'a>, walk: &StackWalk) -> Self {
        let code = part.code;
        let group = |s: &SelectedSample| (s.column, code.selection.app_of_stack(s));
        let mut samples = Vec::from_iter(part.named().map(|(sample, _)| sample));
        samples.sort_by_key(|sample| group(sample));
        let groups = samples.chunk_by(|a, b| group(a) == group(b));
        let calls = groups.flat_map(|samples| {
            let (column, app) = group(samples[0]);
            let counts = walk.counts(samples.iter().copied(), |function, _| Some(function));
            counts.map(move |(function, counts)| {
                let app = app.unwrap_or_else(|| code.function(function).image_name.id);
                ((function, app), column, counts.total)
            })
        });
        // The rows and the sums are both ordered by key, and each row has a sum.
        let mut sampled = std::mem::take(&mut self.rows).into_iter().peekable();
        for (key, inclusive) in sum_by_key(calls) {
            let row = sampled.next_if(|row| row.key() == key);
            self.rows.push(SymbolRow {
                inclusive: Some(inclusive),
                ..row.unwrap_or_else(|| SymbolRow::new(code, key))
            });
        }
        self.rows.retain(|row| row.function.is_selected);
        self
    }

    /// Keeps the rows that have at least `percent` of any column. A comparison keeps those whose
    /// share changed by that much.
    pub fn apply_threshold(&mut self, percent: f64) {
        self.rows.retain(|row| match &row.change {
            Some(change) => change.reaches(percent),
            None => row.weight().reaches(percent, &self.totals),
        });
    }

    pub fn sort(&mut self, order: &Order) {
        order.sort(&mut self.rows, |row| row);
    }

    /// Gives each row its sampled addresses. `code` must have been named with
    /// [`Naming::by_build`](crate::Naming::by_build).
    pub fn add_details(&mut self, code: &NamedCode) {
        self.add_details_of(Part::whole(code));
    }

    /// Like [`add_details`](Self::add_details), for the list of `part`.
    pub fn add_details_of(&mut self, part: Part) {
        let listed = self.rows.iter().map(|row| (row.key(), Vec::new()));
        let mut samples: HashMap<_, _> = listed.collect();
        for (sample, function) in part.named() {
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

    /// Finds the source positions of the rows and their details.
    pub fn add_lines(&mut self) {
        // Threads then start in different images, or at least in different units.
        let mut rows = Vec::from_iter(&mut self.rows);
        rows.sort_unstable_by_key(|row| row.function.id);
        rows.into_par_iter().for_each(|row| {
            row.function.line();
            for detail in &mut row.details {
                detail.line = row.function.symbols().line_at(detail.offset);
            }
        });
    }
}
