//! What each place in the code costs: the samples that fell there, and those in what it called.

use std::hash::Hash;

use analysis::view::StackWalk;
use analysis::{ColumnCounts, FunctionId};
use profile::Frame;

use crate::HashMap;
use crate::export::sides::Side;

/// For event `e`, column `2e` has the samples that fell in the place itself. Column `2e + 1` has
/// those in its calls, each once however deep its recursion.
pub type Cost = ColumnCounts;

/// The cost of each place on the stacks of `side`, as `place` tells them apart; `None` leaves a
/// frame out.
pub fn costs<P: Hash + Eq>(
    side: &Side,
    walk: &StackWalk,
    mut place: impl FnMut(FunctionId, Frame) -> Option<P>,
) -> HashMap<P, Cost> {
    let events = side.events_of_columns();
    let mut costs = HashMap::<_, Cost>::default();
    for event in 0..side.events.len() {
        let samples = side.samples.iter().filter(|s| events[s.column] == event);
        for (place, counts) in walk.counts(samples.copied(), &mut place) {
            let cost = costs.entry(place).or_default();
            cost.add(2 * event, counts.own);
            cost.add(2 * event + 1, counts.calls);
        }
    }
    costs
}
