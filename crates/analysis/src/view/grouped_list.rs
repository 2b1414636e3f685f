//! A flat profile for each group. Shares are of all groups together.

use super::part::Part;
use super::stack_walk::StackWalk;
use super::symbol_list::SymbolList;
use crate::breakdown::paired;
use crate::{Breakdown, ColumnCounts, Group, NamedCode};

/// A view of each group.
pub type Grouped<'a, T> = Vec<(&'a Group, T)>;

impl<'a> SymbolList<'a> {
    /// Like [`new`](Self::new), or like [`inclusive`](Self::inclusive), for each group.
    pub fn grouped(
        code: &'a NamedCode<'a>,
        breakdown: &'a Breakdown,
        inclusive: bool,
    ) -> Grouped<'a, Self> {
        let walk = inclusive.then(|| StackWalk::new(code));
        let has_several_apps = code.selection.has_several_apps();
        let mut lists = Vec::from_iter(breakdown.groups.iter().map(|group| {
            let part = Part::of_group(code, group);
            let list = Self::unfiltered(part, has_several_apps);
            match &walk {
                Some(walk) => (group, list.with_inclusive_counts(part, walk)),
                None => (group, list.filtered()),
            }
        }));
        let totals: ColumnCounts = lists.iter().map(|(_, list)| &list.totals).sum();
        (lists.iter_mut()).for_each(|(_, list)| list.totals = totals.clone());
        lists
    }

    /// The [`difference`](Self::difference) of the groups that have the same value.
    pub fn grouped_difference(
        first: Grouped<'a, Self>,
        second: Grouped<'a, Self>,
        columns: usize,
    ) -> Grouped<'a, Self> {
        let [earlier, later] = [&first, &second].map(|lists| {
            let whole = lists.first().map(|(_, list)| list);
            let facts = whole.map(|list| (list.totals.clone(), list.has_several_apps));
            facts.unwrap_or_default()
        });
        let or_empty = |list: Option<Self>, (totals, has_several_apps): &(ColumnCounts, bool)| {
            list.unwrap_or_else(|| Self {
                totals: totals.clone(),
                rows: Vec::new(),
                has_several_apps: *has_several_apps,
            })
        };
        let pairs = paired(first, second).into_iter();
        let lists = pairs.map(|(group, [before, after])| {
            let (before, after) = (or_empty(before, &earlier), or_empty(after, &later));
            (group, Self::difference(before, after, columns))
        });
        lists.collect()
    }
}
