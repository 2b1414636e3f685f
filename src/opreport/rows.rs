//! The rows of functions that all formats start from.

use analysis::view::{CallGraph, Part, SymbolList};
use analysis::{CallerInfo, NamedCode, SampleSelection};
use anyhow::{Result, bail};

use super::plan::Plan;
use crate::cli;

/// All rows of one profile, unsorted.
pub fn flat_profile<'a>(plan: &Plan, code: &'a NamedCode<'a>) -> SymbolList<'a> {
    match plan.flags.inclusive {
        true => SymbolList::inclusive(code),
        false => SymbolList::new(code),
    }
}

/// The rows to print, of one profile or of the comparison of two.
pub fn symbol_list<'a>(plan: &Plan, codes: &'a [NamedCode<'a>]) -> SymbolList<'a> {
    let mut list = flat_profile(plan, &codes[0]);
    if let Some(second) = codes.get(1) {
        list = SymbolList::difference(
            list,
            flat_profile(plan, second),
            second.selection.columns.len(),
        );
    }
    list.apply_threshold(plan.threshold);
    complete(plan, &mut list, Part::whole(&codes[0]));
    list
}

/// Gives `list`, which is that of `part`, the details and lines that were asked for, and sorts it.
pub fn complete(plan: &Plan, list: &mut SymbolList, part: Part) {
    if plan.flags.details {
        list.add_details_of(part);
    }
    if plan.flags.debug_info {
        list.add_lines();
    }
    list.sort(&plan.order);
}

/// The call graph of `part`, whose flat profile is `list`.
pub fn call_graph<'a>(plan: &Plan, mut list: SymbolList<'a>, part: Part<'a>) -> CallGraph<'a> {
    if plan.flags.debug_info {
        list.add_lines();
    }
    CallGraph::of_part(part, list, plan.threshold, &plan.order)
}

/// Fails unless the profile has whole stacks. Inclusive counts that were made from anything less
/// would look right and be wrong.
pub fn check_stacks(selection: &SampleSelection) -> Result<()> {
    match selection.stacks() {
        CallerInfo::Recorded => {}
        CallerInfo::ArcsOnly => bail!(
            "--inclusive needs whole stacks, and this session has only call arcs. See them with \
             --callgraph, or record again with operf --callgraph."
        ),
        CallerInfo::Absent => {
            bail!(
                "--inclusive needs stacks, and this session has none. Record with operf --callgraph."
            )
        }
    }
    let percent = 100.0 * selection.share_of_cut_stacks();
    if percent >= 1.0 {
        cli::tell(format!(
            "warning: {percent:.0}% of the stacks were cut short, so the inclusive counts of \
             outer functions are too low."
        ));
        let mut images = selection.profile.images();
        if images.any(|(_, image)| image.path.ends_with("libjvm.so")) {
            cli::tell(
                "Where they end in Java's methods, start java with -XX:+PreserveFramePointer.",
            );
        }
    }
    Ok(())
}
