//! The flags that go by whole stacks.

use analysis::notices::cut_inclusive_counts;
use analysis::{CallerInfo, Naming, Reach, StackEnds};
use anyhow::{Result, bail};
use load::SelectedProfile;

use super::plan::Plan;
use crate::cli;
use crate::reporting::{CONSOLE, list};

/// Applies `--stack-begins` and `--stack-ends`. It fails if no side has a sample left.
pub fn keep_ends(plan: &Plan, sides: &mut [SelectedProfile]) -> Result<()> {
    let [begins, ends] = [&plan.flags.stack_begins, &plan.flags.stack_ends]
        .map(|flag| Vec::from_iter(list(flag).iter().map(|name| name.display().to_string())));
    let ends = StackEnds { begins, ends };
    if ends.accept_all() {
        return Ok(());
    }
    let naming = Naming {
        reach: Reach::Stacks,
        ..plan.naming.clone()
    };
    for side in sides.iter_mut() {
        let accepted = ends.accepted(&side.code(&naming, CONSOLE));
        side.selection.keep_stacks(accepted);
    }
    if sides.iter().all(|side| side.selection.samples.is_empty()) {
        bail!(
            "no selected stack begins and ends with those functions. Give their printed names, the \
             outermost first, as --format=folded lists them after the application."
        );
    }
    Ok(())
}

/// Fails unless each side has whole stacks. Inclusive counts that were made from anything less would
/// look right and be wrong.
pub fn check(sides: &[SelectedProfile]) -> Result<()> {
    for SelectedProfile { selection, .. } in sides {
        match selection.stacks() {
            CallerInfo::Recorded => cut_inclusive_counts(selection).iter().for_each(cli::tell),
            CallerInfo::ArcsOnly => bail!(
                "--inclusive needs whole stacks, and this session has only call arcs. See them with \
                 --callgraph, or record again with operf --callgraph."
            ),
            CallerInfo::Absent => bail!(
                "--inclusive needs stacks, and this session has none. Record with operf --callgraph."
            ),
        }
    }
    Ok(())
}
