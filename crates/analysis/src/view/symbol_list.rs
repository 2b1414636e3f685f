//! The flat profile: a row for each function in each application.

use std::sync::Arc;

use rayon::prelude::*;

use super::order::Order;
use super::row::{Detail, SymbolRow};
use super::stack_walk::StackWalk;
use crate::counts::sum_by_key;
use crate::{ColumnCounts, Columns, FunctionId, Group, HashMap, NameId, NamedCode, SelectedSample};

/// The flat profile of one group.
pub struct SymbolList<'a> {
    pub group: &'a Group,
    /// The totals of all groups together.
    pub totals: Arc<ColumnCounts>,
    pub rows: Vec<SymbolRow<'a>>,
    /// Whether the selection has several applications, listed or not.
    pub has_several_apps: bool,
}

/// The samples of a function in the first application and column in which it was met.
#[derive(Clone, Copy)]
struct FirstSum {
    app: NameId,
    column: u32,
    count: u64,
}

impl<'a> SymbolList<'a> {
    /// The one list of all samples, without inclusive counts.
    pub fn new(code: &'a NamedCode<'a>) -> Self {
        Self::of_groups(code, std::slice::from_ref(&code.selection.whole), false).remove(0)
    }

    /// For each of `groups`, the selected functions that have samples, by image path and then by
    /// offset.
    ///
    /// With `inclusive`, they are the selected functions on any stack, with their inclusive counts.
    /// The totals are then of all samples, since a function that is not listed still counts in its
    /// callers, and `code` must have been named with [`Reach::Stacks`](crate::Reach::Stacks).
    pub fn of_groups(code: &'a NamedCode<'a>, groups: &'a [Group], inclusive: bool) -> Vec<Self> {
        let walk = inclusive.then(|| StackWalk::new(code));
        let mut totals = ColumnCounts::default();
        let rows = groups.iter().map(|group| {
            let samples = code.selection.samples_of(group);
            let mut rows = sampled_rows(code, samples);
            let counted = rows
                .iter()
                .filter(|row| inclusive || row.function.is_selected);
            counted.for_each(|row| totals.add_all(&row.counts));
            if let Some(walk) = &walk {
                rows = with_inclusive_counts(code, samples, rows, walk);
            }
            rows.retain(|row| row.function.is_selected);
            rows
        });
        let rows = Vec::from_iter(rows);
        // With merged applications, a caller is listed under its own image, in which no sample need fall.
        let is_elsewhere = |row: &SymbolRow| !code.selection.applications.contains(&row.app.id);
        let has_several_apps = code.selection.has_several_apps()
            || inclusive && rows.iter().flatten().any(is_elsewhere);
        let (lists, totals) = (groups.iter().zip(rows), Arc::new(totals));
        lists
            .map(|(group, rows)| Self {
                group,
                totals: totals.clone(),
                rows,
                has_several_apps,
            })
            .collect()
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
        let listed = self.rows.iter().map(|row| (row.key(), Vec::new()));
        let mut samples: HashMap<_, _> = listed.collect();
        for (sample, function) in code.samples_of(self.group) {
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

    /// Gives `lists`, which are of one report, a column for each of the
    /// [events](crate::Columns::events) of `columns`.
    pub fn sum_by_event(lists: &mut [Self], columns: &Columns) {
        let (events, mut totals) = (columns.event_indexes(), None);
        for list in lists {
            let of_rows = list.rows.iter_mut().flat_map(|row| {
                let of_details = row.details.iter_mut().map(|detail| &mut detail.counts);
                of_details
                    .chain(&mut row.inclusive)
                    .chain([&mut row.counts])
            });
            of_rows.for_each(|counts| *counts = counts.regrouped(&events));
            list.totals =
                Arc::clone(totals.get_or_insert_with(|| Arc::new(list.totals.regrouped(&events))));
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

/// A row for each function and application of `samples`, in the order of their keys.
fn sampled_rows<'a>(code: &'a NamedCode<'a>, samples: &[SelectedSample]) -> Vec<SymbolRow<'a>> {
    // Most samples of a function have one application and one column. They are added up in a table
    // by function, and only the others are sorted. For few samples the table would cost more.
    let has_table = samples.len() > code.functions.len();
    let empty = FirstSum {
        app: NameId(0),
        column: 0,
        count: 0,
    };
    let mut firsts = vec![empty; if has_table { code.functions.len() } else { 0 }];
    let mut others = Vec::new();
    for &SelectedSample {
        app,
        column,
        stack,
        count,
        ..
    } in samples
    {
        let Some(&function) = code.functions_on(stack).last() else {
            continue;
        };
        match firsts.get_mut(function.0 as usize) {
            // As one condition it nearly always holds, so the CPU goes on while the table is fetched.
            Some(first)
                if (first.count == 0) | (first.app == app) & (first.column == column as u32) =>
            {
                *first = FirstSum {
                    app,
                    column: column as u32,
                    count: first.count.saturating_add(count),
                };
            }
            _ => others.push(((function, app), column, count)),
        }
    }
    let firsts = (0..).zip(firsts).filter(|(_, first)| first.count > 0);
    let firsts = firsts.map(|(id, first)| {
        (
            (FunctionId(id), first.app),
            first.column as usize,
            first.count,
        )
    });
    let sums = sum_by_key(firsts.chain(others)).into_iter();
    sums.map(|(key, counts)| SymbolRow {
        counts,
        ..SymbolRow::new(code, key)
    })
    .collect()
}

/// The `sampled` rows with their inclusive counts, and rows for the functions that only call.
fn with_inclusive_counts<'a>(
    code: &'a NamedCode<'a>,
    samples: &[SelectedSample],
    sampled: Vec<SymbolRow<'a>>,
    walk: &StackWalk,
) -> Vec<SymbolRow<'a>> {
    let column_and_app = |s: &SelectedSample| (s.column, code.selection.app_of_stack(s));
    let mut named = Vec::from_iter(
        samples
            .iter()
            .filter(|s| !code.functions_on(s.stack).is_empty()),
    );
    named.sort_by_key(|sample| column_and_app(sample));
    let alike = named.chunk_by(|a, b| column_and_app(a) == column_and_app(b));
    let calls = alike.flat_map(|samples| {
        let (column, app) = column_and_app(samples[0]);
        let counts = walk.counts(samples.iter().copied(), |function, _| Some(function));
        counts.map(move |(function, counts)| {
            let app = app.unwrap_or_else(|| code.function(function).image_name.id);
            ((function, app), column, counts.total)
        })
    });
    // The rows and the sums are both ordered by key, and each row has a sum.
    let mut sampled = sampled.into_iter().peekable();
    let rows = sum_by_key(calls).into_iter().map(|(key, inclusive)| {
        let row = sampled.next_if(|row| row.key() == key);
        SymbolRow {
            inclusive: Some(inclusive),
            ..row.unwrap_or_else(|| SymbolRow::new(code, key))
        }
    });
    rows.collect()
}
