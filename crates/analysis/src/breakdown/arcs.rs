//! The call arcs of some samples.

use std::collections::BTreeMap;

use profile::{CallArc, Sample, StackTree};

/// The pairs of frames in the stacks of `samples`, which have one context and differ in their
/// stacks. A pair can come several times.
pub(super) fn of(stacks: &StackTree, samples: &[Sample]) -> Vec<(CallArc, u64)> {
    let mut sums = BTreeMap::from_iter(samples.iter().map(|sample| (sample.stack, sample.count)));
    let mut arcs = Vec::new();
    // Deepest first, handing each sum to the callers: shared frames are walked only once.
    while let Some((stack, count)) = sums.pop_last() {
        if let Some((callers, callee)) = stacks.split(stack)
            && let Some((_, caller)) = stacks.split(callers)
        {
            let sum = sums.entry(callers).or_default();
            *sum = sum.saturating_add(count);
            let context = samples[0].context;
            let arc = CallArc {
                context,
                caller,
                callee,
            };
            arcs.push((arc, count));
        }
    }
    arcs
}
