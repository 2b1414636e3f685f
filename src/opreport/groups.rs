//! `--by`: the groups, and the rows of each.

use analysis::view::{CallGraph, GroupSummary, Grouped, Part, SymbolList};
use analysis::{Breakdown, NamedCode};
use load::SelectedProfile;

use super::plan::Plan;
use super::rows;
use crate::reporting::with_progress;

/// The groups of each side. There are none without `--by`.
pub fn breakdowns(plan: &Plan, sides: &[SelectedProfile]) -> Vec<Breakdown> {
    let selections = Vec::from_iter(sides.iter().map(|side| &side.selection));
    let divide = |by| Breakdown::of_sides(&selections, by, plan.most_intervals());
    let divide = |by| with_progress("Dividing samples", || divide(by));
    plan.flags.by.map(divide).unwrap_or_default()
}

/// A row for each group, of one profile or of the comparison of two.
pub fn summary<'a>(
    plan: &Plan,
    codes: &'a [NamedCode<'a>],
    breakdowns: &'a [Breakdown],
) -> GroupSummary<'a> {
    let mut summary = GroupSummary::new(&codes[0], &breakdowns[0]);
    if let ([_, code], [_, breakdown]) = (codes, breakdowns) {
        let second = GroupSummary::new(code, breakdown);
        summary = GroupSummary::difference(summary, second, code.selection.columns.len());
    }
    summary.apply_threshold(plan.threshold);
    summary.rows = in_order(plan, summary.rows);
    summary
}

/// The rows to print for each group, of one profile or of the comparison of two.
pub fn symbol_lists<'a>(
    plan: &Plan,
    codes: &'a [NamedCode<'a>],
    breakdowns: &'a [Breakdown],
) -> Grouped<'a, SymbolList<'a>> {
    let of_side =
        |side: usize| SymbolList::grouped(&codes[side], &breakdowns[side], plan.flags.inclusive);
    let mut lists = of_side(0);
    if let Some(second) = codes.get(1) {
        lists = SymbolList::grouped_difference(lists, of_side(1), second.selection.columns.len());
    }
    for (group, list) in &mut lists {
        list.apply_threshold(plan.threshold);
        // Only details look at the samples again, and a comparison has none.
        rows::complete(plan, list, Part::of_group(&codes[0], group));
    }
    in_order(plan, lists)
}

pub fn call_graphs<'a>(
    plan: &Plan,
    code: &'a NamedCode<'a>,
    breakdown: &'a Breakdown,
) -> Grouped<'a, CallGraph<'a>> {
    let lists = SymbolList::grouped(code, breakdown, plan.flags.inclusive).into_iter();
    let graph = |group, list| rows::call_graph(plan, list, Part::of_group(code, group));
    let graphs = lists.map(|(group, list)| (group, graph(group, list)));
    in_order(plan, graphs.collect())
}

fn in_order<T>(plan: &Plan, mut groups: Vec<T>) -> Vec<T> {
    if plan.order.reverse {
        groups.reverse();
    }
    groups
}
