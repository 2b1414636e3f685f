//! The rows that a report lists for each group, complete and in order.

use super::call_graph::CallGraph;
use super::calls::CallSummary;
use super::difference::differences;
use super::group_summary::GroupSummary;
use super::order::Order;
use super::symbol_list::SymbolList;
use crate::{NamedCode, Pairing, PairingRule};

/// Which rows a report lists, and what they hold.
#[derive(Clone, Debug, Default)]
pub struct RowOptions {
    /// Adds the samples of all that a function calls.
    pub inclusive: bool,
    /// Adds each sampled address.
    pub details: bool,
    /// The least share that a row must have, in percent.
    pub threshold: f64,
    /// If it compares source positions, the rows get those.
    pub order: Order,
}

impl RowOptions {
    /// The flat profile of each group, of one profile or of OProfile's comparison of two.
    pub fn symbol_lists<'a>(&self, codes: &'a [NamedCode<'a>]) -> Vec<SymbolList<'a>> {
        let of_side = |code: &'a NamedCode<'a>| {
            SymbolList::of_groups(code, &code.selection.groups, self.inclusive)
        };
        let mut lists = match codes {
            [before, after] => {
                let pairing = Pairing::new([before, after], PairingRule::OProfile);
                differences(&pairing, [before, after].map(of_side))
            }
            _ => of_side(&codes[0]),
        };
        for list in &mut lists {
            list.apply_threshold(self.threshold);
            // Only details look at the code again, and a comparison has none.
            self.complete(list, &codes[0]);
        }
        self.in_order(lists)
    }

    /// Gives `list` the details and the lines that were asked for, and sorts it.
    pub fn complete(&self, list: &mut SymbolList, code: &NamedCode) {
        if self.details {
            list.add_details(code);
        }
        if self.order.debug_info {
            list.add_lines();
        }
        list.sort(&self.order);
    }

    /// The call graph of each group. The selection must have arcs.
    pub fn call_graphs<'a>(&self, code: &'a NamedCode<'a>) -> Vec<CallGraph<'a>> {
        let lists = SymbolList::of_groups(code, &code.selection.groups, self.inclusive);
        let graphs = lists.into_iter().map(|mut list| {
            if self.order.debug_info {
                list.add_lines();
            }
            CallGraph::new(code, list, self.threshold, &self.order)
        });
        self.in_order(graphs.collect())
    }

    /// A row for each group, of one profile or of the comparison of two.
    pub fn group_summary<'a>(&self, codes: &'a [NamedCode<'a>]) -> GroupSummary<'a> {
        let mut summary = GroupSummary::new(&codes[0]);
        if let Some(after) = codes.get(1) {
            summary = GroupSummary::difference(
                summary,
                GroupSummary::new(after),
                after.selection.columns.len(),
            );
        }
        summary.apply_threshold(self.threshold);
        summary.rows = self.in_order(summary.rows);
        summary
    }

    /// A row for the traced calls of each group.
    pub fn call_summary<'a>(&self, code: &NamedCode<'a>) -> CallSummary<'a> {
        let mut summary = CallSummary::new(code);
        summary.apply_threshold(self.threshold);
        summary.rows = self.in_order(summary.rows);
        summary
    }

    fn in_order<T>(&self, mut groups: Vec<T>) -> Vec<T> {
        if self.order.reverse {
            groups.reverse();
        }
        groups
    }
}
