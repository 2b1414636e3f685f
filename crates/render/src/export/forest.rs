//! The call trees of all columns and sides laid over one another, as one table of stacks.
//!
//! There can be millions of stacks, each of which took four bytes in the profile file, so the
//! tables hold 32-bit numbers and nothing else.

use analysis::view::TreePaths;
use analysis::{SelectedSample, preorder};

use super::frames::{FrameKind, FrameTable};
use super::sides::Export;
use crate::HashMap;

/// The stacks that have samples, in ascending order, each with its count.
pub type Samples = Vec<(usize, u64)>;

/// Samples, each with its stack.
pub type Placed = Vec<(SelectedSample, u32)>;

/// A table of stacks. Stack 0 is the root, and each stack is followed by all that extend it, with
/// callees in the order of their names.
pub struct Forest {
    /// For each stack, the one without its innermost frame.
    pub parents: Vec<u32>,
    /// For each stack, its innermost frame.
    pub frames: Vec<u32>,
    /// The samples of each column of each side.
    pub samples: Vec<Vec<Samples>>,
    /// If groups are labels: the samples of each event in each group of each side.
    pub groups: Vec<Vec<Vec<Samples>>>,
    /// The samples of each side one by one, if they were asked for in place of `samples`.
    pub placed: Vec<Placed>,
}

impl Forest {
    pub fn new(export: &Export) -> Self {
        Self::unordered(export, false).ordered(&export.frames)
    }

    pub fn with_each_sample(export: &Export) -> Self {
        Self::unordered(export, true).ordered(&export.frames)
    }

    /// The stacks in the order in which the samples lead to them.
    fn unordered(export: &Export, keeps_each: bool) -> Self {
        let mut forest = Self {
            parents: vec![0],
            frames: vec![FrameTable::ROOT as u32],
            samples: Vec::new(),
            groups: Vec::new(),
            placed: Vec::new(),
        };
        let mut branches = HashMap::default();
        for (index, side) in export.sides.iter().enumerate() {
            let selection = side.code.selection;
            let (mut paths, mut placed) = (TreePaths::new(side.code), Placed::new());
            // Hands each of `samples` to `each` with its stack, which starts with the frame `top`.
            let mut place =
                |top: Option<usize>,
                 samples: &[&SelectedSample],
                 each: &mut dyn FnMut(usize, (usize, u64))| {
                    let mut samples = samples.to_vec();
                    samples.sort_by_key(|sample| selection.app_of_stack(sample));
                    for sample in samples {
                        let stack = paths.node_of(sample, top.unwrap_or(0), |mut parent, label| {
                            if let (0, Some(top)) = (parent, top) {
                                parent = forest.extend(0, top as u32, &mut branches);
                            }
                            let frame = export.frames.of_label(index, label) as u32;
                            forest.extend(parent, frame, &mut branches)
                        });
                        match keeps_each {
                            true => placed.push((*sample, stack)),
                            false => each(sample.column, (stack as usize, sample.count)),
                        }
                    }
                };
            let mut columns = vec![Samples::new(); selection.columns.len()];
            let (mut groups, events) = (Vec::new(), side.events_of_columns());
            if !export.has_group_frames() {
                place(None, &side.samples, &mut |at, count| {
                    columns[at].push(count)
                });
            }
            for group in &side.groups {
                if group.frame.is_some() {
                    place(group.frame, &group.samples, &mut |at, n| {
                        columns[at].push(n)
                    });
                } else {
                    let mut own = vec![Samples::new(); side.events.len()];
                    place(None, &group.samples, &mut |at, n| own[events[at]].push(n));
                    groups.push(own);
                }
            }
            forest.samples.push(columns);
            forest.groups.push(groups);
            forest.placed.push(placed);
        }
        forest
    }

    /// Finds or adds the stack that is `parent` with `frame` added. Most of a deep stack's frames
    /// come right after their parents; `branches` is an index of the others.
    fn extend(&mut self, parent: u32, frame: u32, branches: &mut HashMap<(u32, u32), u32>) -> u32 {
        let new = u32::try_from(self.parents.len()).expect("memory ends before 2^32 stacks");
        let next = parent + 1;
        let is_next = next == new
            || (self.parents[next as usize], self.frames[next as usize]) == (parent, frame);
        let stack = match is_next {
            true => next,
            false => *branches.entry((parent, frame)).or_insert(new),
        };
        if stack == new {
            self.parents.push(parent);
            self.frames.push(frame);
        }
        stack
    }

    fn ordered(mut self, names: &FrameTable) -> Self {
        let parent = |stack: u32| self.parents[stack as usize];
        let rank = |stack: u32| {
            let frame = self.frames[stack as usize];
            match &names.list[frame as usize] {
                // Groups keep their order, which for intervals is not that of their names.
                group if group.kind == FrameKind::Group => ("", frame),
                other => (&*other.name, frame),
            }
        };
        let mut order = Vec::from_iter(1..self.parents.len() as u32);
        // They are mostly in order already, which this sort makes use of.
        order.sort_by(|&a, &b| {
            parent(a)
                .cmp(&parent(b))
                .then_with(|| rank(a).cmp(&rank(b)))
        });
        let ranges = preorder::ranges(&self.parents, order.into_iter());

        let position = |stack: usize| ranges[stack].start as usize;
        let moved = |values: Vec<u32>| {
            let mut moved = vec![0; values.len()];
            for (stack, value) in values.into_iter().enumerate() {
                moved[position(stack)] = value;
            }
            moved
        };
        let placed = self.placed.iter_mut().flatten().map(|(_, stack)| stack);
        for stack in self.parents.iter_mut().chain(placed) {
            *stack = position(*stack as usize) as u32;
        }
        let of_groups = self.groups.iter_mut().flatten();
        for samples in self.samples.iter_mut().chain(of_groups).flatten() {
            *samples = summed(samples.iter().map(|&(stack, n)| (position(stack), n)));
        }
        Self {
            parents: moved(self.parents),
            frames: moved(self.frames),
            samples: self.samples,
            groups: self.groups,
            placed: self.placed,
        }
    }

    pub fn parent(&self, stack: usize) -> usize {
        self.parents[stack] as usize
    }

    /// The frames of `stack`, outermost first and without the root.
    pub fn path(&self, stack: usize) -> impl Iterator<Item = usize> {
        let outwards = std::iter::successors(Some(stack), |&stack| Some(self.parent(stack)));
        let frames = outwards
            .take_while(|&s| s != 0)
            .map(|s| self.frames[s] as usize);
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
