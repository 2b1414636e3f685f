//! The call arcs of some stacks.

use std::collections::BTreeMap;

use profile::{Frame, StackId, StackTree};

/// The pairs of caller and callee in the stacks of `counts`, with how often each was seen. A pair can
/// come several times.
pub(super) fn arcs_in(
    stacks: &StackTree,
    mut counts: BTreeMap<StackId, u64>,
) -> Vec<(Frame, Frame, u64)> {
    let mut arcs = Vec::new();
    // Deepest first, handing each sum to the callers: shared frames are walked only once.
    while let Some((stack, count)) = counts.pop_last() {
        if let Some((callers, callee)) = stacks.split(stack)
            && let Some((_, caller)) = stacks.split(callers)
        {
            let sum = counts.entry(callers).or_default();
            *sum = sum.saturating_add(count);
            arcs.push((caller, callee, count));
        }
    }
    arcs
}
