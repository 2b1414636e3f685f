//! Whether profiles have the stacks that `--inclusive` needs.

use analysis::CallerInfo;
use analysis::notices::cut_inclusive_counts;
use anyhow::{Result, bail};
use load::SelectedProfile;

use crate::cli;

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
