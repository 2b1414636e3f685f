//! What functions and addresses cost: the samples that fell there, and those in what was called there.

use std::hash::Hash;

use analysis::view::StackWalk;
use analysis::{ColumnCounts, FunctionId};
use profile::Frame;

use crate::HashMap;
use crate::export::samples::Side;

/// Both counts have a column for each event.
#[derive(Default)]
pub struct Cost {
    /// The samples that fell in the code itself.
    pub own: ColumnCounts,
    /// The samples in the code's calls, each once however deep its recursion.
    pub calls: ColumnCounts,
}

/// The cost of each key that `key_of` gives the functions on the stacks of `side`; `None` leaves a
/// frame out.
pub fn costs<K: Hash + Eq>(
    side: &Side,
    walk: &StackWalk,
    mut key_of: impl FnMut(FunctionId, Frame) -> Option<K>,
) -> HashMap<K, Cost> {
    let mut costs = HashMap::<_, Cost>::default();
    for event in 0..side.events.len() {
        let samples = side
            .samples
            .iter()
            .filter(|s| side.event_of_column[s.column] == event);
        for (key, counts) in walk.counts(samples.copied(), &mut key_of) {
            let cost = costs.entry(key).or_default();
            cost.own.add(event, counts.own);
            cost.calls.add(event, counts.calls);
        }
    }
    costs
}
