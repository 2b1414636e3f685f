//! Inclusive counts, taken from the profile's own tree of stacks.
//!
//! A profile can have millions of frames, so no second tree is built. Sorted in preorder, the
//! samples below any frame are adjacent, and their sum is the difference of two running sums.

use std::hash::Hash;
use std::ops::Range;

use profile::{Frame, StackId};

use crate::{FunctionId, HashMap, NamedCode, SelectedSample, preorder};

/// The samples of a function, or of a part of one.
#[derive(Clone, Copy, Default)]
pub struct InclusiveCounts {
    /// The samples that fell in it.
    pub own: u64,
    /// The samples that fell in what it called, each once however deep its recursion.
    pub calls: u64,
    /// The samples that had it anywhere on their stacks. In a recursion some are both its own and
    /// in its calls, so this can be less than the sum of the two.
    pub total: u64,
}

pub struct StackWalk<'a> {
    code: &'a NamedCode<'a>,
    /// For each stack, its position in preorder and those of all stacks that extend it.
    ranges: Vec<Range<u32>>,
}

impl<'a> StackWalk<'a> {
    /// `code` must have been named with [`Reach::Stacks`](crate::Reach::Stacks).
    pub fn new(code: &'a NamedCode<'a>) -> Self {
        let stacks = code.selection.profile.stacks.iter();
        // Both empty stacks hang from the first.
        let callers = [StackId::ROOT; 2]
            .into_iter()
            .chain(stacks.map(|(_, callers, _)| callers));
        let parents = Vec::from_iter(callers.map(|stack| stack.index() as u32));
        let ranges = preorder::ranges(&parents, 1..parents.len() as u32);
        Self { code, ranges }
    }

    /// Counts `samples` by the key that `key_of` gives each function at each frame; `None` leaves
    /// it out. Each frame is visited once, however many of the samples share it.
    pub fn counts<'s, K: Hash + Eq>(
        &self,
        samples: impl Iterator<Item = &'s SelectedSample>,
        mut key_of: impl FnMut(FunctionId, Frame) -> Option<K>,
    ) -> impl Iterator<Item = (K, InclusiveCounts)> {
        // Each key also has the index of the first sample that its total does not cover yet.
        let mut all = HashMap::<K, (InclusiveCounts, usize)>::default();
        self.visit(samples, |stack, frame, covered, own, total| {
            let chain = self.code.functions_on(stack);
            for (depth, &function) in chain.iter().enumerate() {
                let Some(key) = key_of(function, frame) else {
                    continue;
                };
                let (counts, uncovered) = all.entry(key).or_default();
                // What falls in an inlined function is in a call from those around it.
                let own = if depth + 1 == chain.len() { own } else { 0 };
                counts.own = add(counts.own, own);
                if covered.start >= *uncovered {
                    counts.calls = add(counts.calls, total - own);
                    counts.total = add(counts.total, total);
                    *uncovered = covered.end;
                }
            }
        });
        all.into_iter().map(|(key, (counts, _))| (key, counts))
    }

    /// Calls `each` in preorder for every stack that a sample's stack is or extends. It gets the
    /// stack, its innermost frame, the indexes of those samples in preorder, the count of the ones
    /// that end there, and the count of them all.
    fn visit<'s>(
        &self,
        samples: impl Iterator<Item = &'s SelectedSample>,
        mut each: impl FnMut(StackId, Frame, Range<usize>, u128, u128),
    ) {
        let stacks = &self.code.selection.profile.stacks;
        let range = |stack: StackId| &self.ranges[stack.index()];
        let mut sorted = Vec::from_iter(samples.map(|s| (range(s.stack).start, s.stack, s.count)));
        sorted.sort_unstable_by_key(|&(position, ..)| position);
        let mut sums = vec![0];
        for &(.., count) in &sorted {
            sums.push(sums[sums.len() - 1] + u128::from(count));
        }
        // The index of the first sample from `index` on whose position is at least `limit`.
        let skip = |index: usize, limit| match sorted.get(index) {
            Some(next) if next.0 < limit => {
                index + sorted[index..].partition_point(|s| s.0 < limit)
            }
            _ => index,
        };

        let mut unvisited = Vec::new();
        for (first, &(position, mut stack, _)) in sorted.iter().enumerate() {
            // The frames that the sample shares with the one before it have been visited.
            let previous = first.checked_sub(1).map(|index| sorted[index].0);
            let mut end = skip(first + 1, position + 1);
            let mut own = sums[end] - sums[first];
            while let Some((callers, frame)) = stacks.split(stack)
                && Some(range(stack).start) > previous
            {
                end = skip(end, range(stack).end);
                unvisited.push((stack, frame, end, std::mem::take(&mut own)));
                stack = callers;
            }
            while let Some((stack, frame, end, own)) = unvisited.pop() {
                each(stack, frame, first..end, own, sums[end] - sums[first]);
            }
        }
    }
}

fn add(sum: u64, more: u128) -> u64 {
    sum.saturating_add(more.try_into().unwrap_or(u64::MAX))
}
