//! A row for each group, with the functions that tell it from the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::row::ShareChange;
use crate::selection::pair_groups;
use crate::{ColumnCounts, Dimension, FunctionId, Group, NamedCode, ResolvedFunction, share};

/// A function stands out in a group if its share there is so many times its share of all samples.
const UNUSUAL_FACTOR: f64 = 5.0;
/// A function needs this many samples more to stand out, or a rare one would do so by chance.
const BEYOND_CHANCE: f64 = 3.0;
const LEAST_UNUSUAL_SHARE: f64 = 0.02;

pub struct GroupSummary<'a> {
    pub totals: ColumnCounts,
    pub rows: Vec<GroupRow<'a>>,
}

pub struct GroupRow<'a> {
    pub group: &'a Group,
    pub counts: ColumnCounts,
    /// In a comparison, how the row differs from the first profile's.
    pub change: Option<ShareChange>,
    /// The hottest function of the first column, and then any other that is far hotter here than
    /// elsewhere. Each has its share of the group. A short burst is seldom the hottest.
    pub notable: Vec<(&'a ResolvedFunction<'a>, f64)>,
}

type FunctionCounts = BTreeMap<FunctionId, u64>;

impl<'a> GroupSummary<'a> {
    /// Counts the samples of the functions that the symbol filter lets through.
    pub fn new(code: &'a NamedCode<'a>) -> Self {
        let selection = code.selection;
        let (totals, overall) = fold(code, &selection.whole);
        let rows = selection.groups.iter().map(|group| {
            let (counts, functions) = fold(code, group);
            let here = |id: &FunctionId| share(functions[id], counts.get(0));
            let usual = |id: &FunctionId| share(overall[id], totals.get(0));
            let hottest = functions.keys().min_by_key(|id| Reverse(functions[*id]));
            let unusual = functions.keys().filter(|&id| {
                let expected = usual(id) * counts.get(0) as f64;
                Some(id) != hottest
                    && functions[id] as f64 >= UNUSUAL_FACTOR * expected + BEYOND_CHANCE
                    && here(id) >= LEAST_UNUSUAL_SHARE
            });
            let unusual = unusual.min_by_key(|id| Reverse(functions[*id]));
            let notable = hottest.into_iter().chain(unusual);
            let notable = notable.map(|id| (code.function(*id), here(id))).collect();
            GroupRow {
                group,
                counts,
                change: None,
                notable,
            }
        });
        let mut rows = Vec::from_iter(rows);
        let by = selection.query.group_by;
        rows.retain(|row| !row.counts.is_zero() || by == Some(Dimension::Time));
        if !by.is_some_and(Dimension::has_own_order) {
            rows.sort_by_key(|row| Reverse(row.counts.get(0)));
        }
        Self { totals, rows }
    }

    /// The rows of `second`, then those that only `first` has, each with its [`ShareChange`].
    pub fn difference(first: Self, second: Self, columns: usize) -> Self {
        let [before, after] = [first.rows, second.rows].map(|mut rows| {
            rows.retain(|row| !row.counts.is_zero());
            rows
        });
        let pairs = pair_groups(before, after, |row| row.group).into_iter();
        let rows = pairs.filter_map(|(_, [before, after])| {
            let change = match (&before, &after) {
                (Some(before), Some(after)) => ShareChange::between(
                    [&before.counts, &after.counts],
                    [&first.totals, &second.totals],
                    columns,
                ),
                (None, _) => ShareChange::Added,
                (_, None) => ShareChange::Removed,
            };
            let change = Some(change);
            after.or(before).map(|row| GroupRow { change, ..row })
        });
        Self {
            rows: rows.collect(),
            totals: second.totals,
        }
    }

    /// Keeps the rows that have at least `percent` of any column. A comparison keeps those whose
    /// share changed by that much.
    pub fn apply_threshold(&mut self, percent: f64) {
        self.rows.retain(|row| match &row.change {
            Some(change) => change.reaches(percent),
            None => row.counts.reaches(percent, &self.totals),
        });
    }
}

/// The counts of `group`, and those of each function in the first column.
fn fold(code: &NamedCode, group: &Group) -> (ColumnCounts, FunctionCounts) {
    let (mut counts, mut functions) = (ColumnCounts::default(), FunctionCounts::new());
    for (sample, function) in code.samples_of(group) {
        counts.add(sample.column, sample.count);
        if sample.column == 0 {
            let sum = functions.entry(function.id).or_default();
            *sum = sum.saturating_add(sample.count);
        }
    }
    (counts, functions)
}
