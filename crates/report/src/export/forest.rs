//! The call trees of all columns and sides laid over one another, as one table of stacks.

use super::frames::FrameTable;
use super::preorder;
use super::sides::Export;
use crate::IndexSet;
use crate::view::CallTree;

/// The stacks that have samples, in ascending order, each with its count.
pub type Samples = Vec<(usize, u64)>;

/// A table of stacks. Stack 0 is the root, and each stack is followed by all that extend it, with
/// callees in the order of their names.
pub struct Forest {
    /// For each stack, the one without its innermost frame.
    pub parents: Vec<usize>,
    /// For each stack, its innermost frame.
    pub frames: Vec<usize>,
    /// The samples of each column of each side.
    pub samples: Vec<Vec<Samples>>,
}

impl Forest {
    pub fn new(export: &Export) -> Self {
        let mut stacks = IndexSet::from_iter([(0, FrameTable::ROOT)]);
        let mut add_tree = |side, tree: CallTree| {
            let mut ids = vec![0; tree.nodes.len()];
            for (index, node) in tree.nodes.iter().enumerate().skip(1) {
                let frame = export.frames.of_label(side, node.label);
                ids[index] = stacks.insert_full((ids[node.parent], frame)).0;
            }
            let own = tree.nodes.iter().map(|node| node.own);
            Samples::from_iter(ids.into_iter().zip(own).filter(|&(_, own)| own > 0))
        };
        let samples = export.sides.iter().enumerate().map(|(index, side)| {
            let trees = CallTree::of_samples(side.code, side.samples.iter().copied());
            trees.into_iter().map(|t| add_tree(index, t)).collect()
        });
        let samples = samples.collect();
        let (parents, frames) = stacks.into_iter().unzip();
        let unordered = Self {
            parents,
            frames,
            samples,
        };
        unordered.ordered(&export.frames)
    }

    fn ordered(mut self, names: &FrameTable) -> Self {
        let rank = |stack: usize| (&names.list[self.frames[stack]].name, self.frames[stack]);
        let ranges = preorder::ranges(&self.parents, rank);
        let (mut parents, mut frames) = (vec![0; ranges.len()], vec![0; ranges.len()]);
        for (stack, range) in ranges.iter().enumerate() {
            parents[range.start] = ranges[self.parents[stack]].start;
            frames[range.start] = self.frames[stack];
        }
        for samples in self.samples.iter_mut().flatten() {
            *samples = summed(samples.iter().map(|&(stack, n)| (ranges[stack].start, n)));
        }
        Self {
            parents,
            frames,
            ..self
        }
    }

    /// The frames of `stack`, outermost first and without the root.
    pub fn path(&self, stack: usize) -> impl Iterator<Item = usize> {
        let outwards = std::iter::successors(Some(stack), |&stack| Some(self.parents[stack]));
        let frames = outwards.take_while(|&s| s != 0).map(|s| self.frames[s]);
        frames.collect::<Vec<_>>().into_iter().rev()
    }
}

/// Sorts counts by their stacks, and adds up those of one.
pub fn summed(counts: impl Iterator<Item = (usize, u64)>) -> Samples {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_unstable();
    let sum = |same: &[(usize, u64)]| same.iter().fold(0, |sum, &(_, n)| n.saturating_add(sum));
    let runs = counts.chunk_by(|a, b| a.0 == b.0);
    runs.map(|same| (same[0].0, sum(same))).collect()
}
