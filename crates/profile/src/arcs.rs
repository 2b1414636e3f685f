//! Call arcs, as derived from the stacks.

use std::cmp::Reverse;

use crate::{CallArc, Frame, IndexMap, Profile, StackId, StackTree};

impl Profile {
    /// Every arc once, with the number of times that its pair of frames was seen.
    pub fn arcs(&self) -> impl Iterator<Item = (CallArc, u64)> + use<> {
        let mut loose: IndexMap<_, _> = self.loose_arcs().collect();
        let mut arcs = Vec::new();
        if self
            .stacks
            .iter()
            .any(|(_, callers, _)| !callers.is_empty())
        {
            let mut sums = vec![None; self.stacks.id_count()];
            for (context, counts) in self.samples_by_context() {
                for ((caller, callee), count) in pairs(&self.stacks, &counts, &mut sums) {
                    let arc = CallArc {
                        context,
                        caller,
                        callee,
                    };
                    match loose.get_mut(&arc) {
                        Some(sum) => *sum = sum.saturating_add(count),
                        None => arcs.push((arc, count)),
                    }
                }
            }
        }
        loose.into_iter().chain(arcs)
    }
}

/// The count of each caller and callee in the stacks of `counts`. `sums` is working space, with a
/// `None` for each stack, and is left so: a context pays only for its own stacks.
fn pairs(
    stacks: &StackTree,
    counts: &[(StackId, u64)],
    sums: &mut [Option<u64>],
) -> IndexMap<(Frame, Frame), u64> {
    let add = |sum: &mut Option<u64>, count| *sum = sum.map(|sum| sum.saturating_add(count));
    let mut reached = Vec::new();
    for &(sampled, count) in counts {
        let mut stack = sampled;
        while let (None, Some((callers, _))) = (sums[stack.index()], stacks.split(stack)) {
            sums[stack.index()] = Some(0);
            reached.push(stack);
            stack = callers;
        }
        add(&mut sums[sampled.index()], count);
    }
    // Deepest first, handing each sum to the callers: shared frames are walked only once.
    reached.sort_unstable_by_key(|&stack| Reverse(stack));
    let mut pairs = IndexMap::<_, u64>::default();
    for stack in reached {
        if let Some(count) = sums[stack.index()].take()
            && let Some((callers, callee)) = stacks.split(stack)
            && let Some((_, caller)) = stacks.split(callers)
        {
            add(&mut sums[callers.index()], count);
            let sum = pairs.entry((caller, callee)).or_default();
            *sum = sum.saturating_add(count);
        }
    }
    pairs
}
