//! What each place in the code costs: the samples that fell there, and those in what it called.

use std::hash::Hash;

use profile::{Frame, StackId};

use crate::export::preorder;
use crate::export::sides::Side;
use crate::{ColumnCounts, FunctionId, HashMap};

/// For event `e`, column `2e` has the samples that fell in the place itself. Column `2e + 1` has
/// those in its calls, each once however deep its recursion.
pub type Cost = ColumnCounts;

/// The sampled stacks of one side, each followed by all that extend it.
pub struct Walk<'a> {
    side: &'a Side<'a>,
    steps: Vec<Step>,
    /// For each event, the samples of all steps before each step.
    running_sums: Vec<Vec<u128>>,
}

struct Step {
    /// With its innermost frame. `None` if it is empty, or part of no selected sample.
    stack: Option<(StackId, Frame)>,
    /// The first step that does not extend this one.
    end: usize,
}

impl<'a> Walk<'a> {
    pub fn new(side: &'a Side<'a>) -> Self {
        let stacks = &side.code.selection.profile.stacks;
        let empty = [StackId::ROOT.index(); 2];
        let callers = stacks.iter().map(|(_, callers, _)| callers.index());
        let parents: Vec<_> = empty.into_iter().chain(callers).collect();
        let ranges = preorder::ranges(&parents, |stack| stack);

        let mut running_sums = vec![vec![0; ranges.len() + 1]; side.events.len()];
        let events = side.events_of_columns();
        for sample in &side.samples {
            let after = ranges[sample.stack.index()].start + 1;
            running_sums[events[sample.column]][after] += u128::from(sample.count);
        }
        for sums in &mut running_sums {
            (1..sums.len()).for_each(|step| sums[step] += sums[step - 1]);
        }
        let mut steps = Vec::new();
        steps.resize_with(ranges.len(), || Step {
            stack: None,
            end: 0,
        });
        for (stack, _, frame) in stacks.iter() {
            let std::ops::Range { start, end } = ranges[stack.index()];
            let is_sampled = running_sums.iter().any(|sums| sums[end] > sums[start]);
            let stack = is_sampled.then_some((stack, frame));
            steps[start] = Step { stack, end };
        }
        Self {
            side,
            steps,
            running_sums,
        }
    }

    /// The cost of each place, as `place` tells them apart; `None` leaves a frame out.
    pub fn costs<P: Hash + Eq>(
        &self,
        mut place: impl FnMut(FunctionId, Frame) -> Option<P>,
    ) -> HashMap<P, Cost> {
        // With the step up to which each place's calls have been counted.
        let mut costs = HashMap::<_, (Cost, usize)>::default();
        for (index, step) in self.steps.iter().enumerate() {
            let Some((stack, frame)) = step.stack else {
                continue;
            };
            let chain = self.side.code.functions_on(stack);
            for (depth, &function) in chain.iter().enumerate() {
                let Some(place) = place(function, frame) else {
                    continue;
                };
                let (cost, counted) = costs.entry(place).or_default();
                // What falls in an inlined function is in a call from those around it.
                let calls = index + usize::from(depth + 1 == chain.len());
                for (event, sums) in self.running_sums.iter().enumerate() {
                    let between = |from: usize, to: usize| {
                        u64::try_from(sums[to] - sums[from]).unwrap_or(u64::MAX)
                    };
                    cost.add(2 * event, between(index, calls));
                    if index >= *counted {
                        cost.add(2 * event + 1, between(calls, step.end));
                    }
                }
                *counted = step.end.max(*counted);
            }
        }
        let costs = costs.into_iter();
        costs.map(|(place, (cost, _))| (place, cost)).collect()
    }
}
