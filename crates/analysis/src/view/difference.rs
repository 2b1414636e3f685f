//! The flat profiles of two sides compared, group by group and function by function.

use std::collections::VecDeque;
use std::path::Path;

use super::row::{ShareChange, SymbolRow};
use super::symbol_list::SymbolList;
use crate::selection::pair_groups;
use crate::{ColumnCounts, IndexMap, Pairing};

/// A paired function, and the path of its application.
type RowKey<'a> = (usize, &'a Path);

/// For each group, the rows of the later side and then those that only the earlier side has, each
/// with its [`ShareChange`]. `sides` has the lists of all groups of each side.
pub fn differences<'a>(
    pairing: &Pairing<'a>,
    sides: [Vec<SymbolList<'a>>; 2],
) -> Vec<SymbolList<'a>> {
    let has_several_apps = sides.iter().flatten().any(|list| list.has_several_apps);
    let totals = sides.each_ref().map(|lists| {
        lists
            .first()
            .map(|list| list.totals.clone())
            .unwrap_or_default()
    });
    let [before, after] = sides;
    let pairs = pair_groups(before, after, |list| list.group).into_iter();
    let lists = pairs.map(|(group, lists)| SymbolList {
        group,
        rows: compared_rows(
            pairing,
            lists.map(|list| list.map_or(Vec::new(), |list| list.rows)),
            [&totals[0], &totals[1]],
        ),
        totals: totals[1].clone(),
        has_several_apps,
    });
    lists.collect()
}

fn compared_rows<'a>(
    pairing: &Pairing<'a>,
    [before, after]: [Vec<SymbolRow<'a>>; 2],
    totals: [&ColumnCounts; 2],
) -> Vec<SymbolRow<'a>> {
    let columns = pairing.codes[1].selection.columns.len();
    let mut unpaired = IndexMap::<_, VecDeque<_>>::default();
    for row in added_up(pairing, 0, before) {
        unpaired
            .entry(key(pairing, 0, &row))
            .or_default()
            .push_back(row);
    }
    let mut rows = added_up(pairing, 1, after);
    for row in &mut rows {
        let earlier = (unpaired.get_mut(&key(pairing, 1, row))).and_then(VecDeque::pop_front);
        row.change = Some(earlier.map_or(ShareChange::Added, |earlier| {
            ShareChange::between([earlier.weight(), row.weight()], totals, columns)
        }));
    }
    let removed = unpaired.into_values().flatten();
    rows.extend(removed.map(|row| SymbolRow {
        change: Some(ShareChange::Removed),
        ..row
    }));
    rows
}

fn key<'a>(pairing: &Pairing<'a>, side: usize, row: &SymbolRow<'a>) -> RowKey<'a> {
    (pairing.index(side, row.function.id), pairing.path(row.app))
}

/// The rows of one side, with one row for those that the pairing adds up.
fn added_up<'a>(
    pairing: &Pairing<'a>,
    side: usize,
    rows: Vec<SymbolRow<'a>>,
) -> Vec<SymbolRow<'a>> {
    let (to_add, mut rows): (Vec<_>, Vec<_>) = rows
        .into_iter()
        .partition(|row| pairing.adds_up(row.function));
    let mut sums = IndexMap::<_, SymbolRow>::default();
    for row in to_add {
        let Some(sum) = sums.get_mut(&key(pairing, side, &row)) else {
            sums.insert(key(pairing, side, &row), row);
            continue;
        };
        sum.counts.add_all(&row.counts);
        if let (Some(sum), Some(more)) = (&mut sum.inclusive, &row.inclusive) {
            sum.add_all(more);
        }
    }
    rows.extend(sums.into_values());
    rows
}
