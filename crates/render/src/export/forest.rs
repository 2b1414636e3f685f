//! The call trees of all columns and sides laid over one another, as one table of stacks.
//!
//! There can be millions of stacks, each of which took four bytes in the profile file, so the
//! tables hold 32-bit numbers and nothing else.

use std::ops::Range;

use analysis::{NameId, SelectedSample, preorder};
use profile::StackId;

use super::frames::{FrameKind, FrameTable};
use super::samples::Export;
use crate::HashMap;

/// The stacks that have samples, in ascending order, each with its count.
pub type StackCounts = Vec<(usize, u64)>;

/// A table of stacks. Stack 0 is the root, and each stack is followed by all that extend it, with
/// callees in the order of their names.
pub struct Forest {
    /// For each stack, the one without its innermost frame.
    pub parents: Vec<u32>,
    /// For each stack, its innermost frame.
    pub frames: Vec<u32>,
    /// For each side, the stack of each of its samples.
    pub of_samples: Vec<Vec<u32>>,
}

/// A forest whose stacks are in the order in which samples have led to them.
struct GrowingForest<'e> {
    export: &'e Export<'e>,
    parents: Vec<u32>,
    frames: Vec<u32>,
    /// Most stacks come right after their parents. This finds the others by their parents and frames.
    branches: HashMap<(u32, u32), u32>,
}

/// Remembers where the stacks of a profile lie below one application, so that each stored frame is
/// visited once however many samples share it.
struct KnownStacks {
    /// The group's frame and the application that the stacks lie below.
    below: Option<(Option<usize>, Option<NameId>)>,
    /// How often `below` has changed. Counting is quicker than clearing `stacks`.
    generation: u32,
    /// For each stack of the profile, the last generation that met it, and its stack in the forest.
    stacks: Vec<(u32, u32)>,
    /// A buffer for the stacks between a sample's and the nearest known one.
    unknown: Vec<StackId>,
}

impl GrowingForest<'_> {
    /// Adds the stacks of one side, and returns the stack of each of its samples.
    fn add_side(&mut self, index: usize) -> Vec<u32> {
        let side = &self.export.sides[index];
        let selection = side.code.selection;
        let mut known = KnownStacks {
            below: None,
            generation: 0,
            stacks: vec![(0, 0); selection.profile.stacks.id_count()],
            unknown: Vec::new(),
        };
        let mut order = Vec::with_capacity(side.samples.len());
        for group in &side.groups {
            order.extend(group.samples.clone().map(|sample| (group.frame, sample)));
        }
        order.sort_by_key(|&(frame, sample)| (frame, selection.app_of_stack(side.samples[sample])));
        let mut stacks = vec![0; side.samples.len()];
        for (group_frame, sample) in order {
            stacks[sample] = self.add_sample(index, group_frame, side.samples[sample], &mut known);
        }
        stacks
    }

    /// Nothing here recurses, since stacks can be very deep.
    fn add_sample(
        &mut self,
        side: usize,
        group_frame: Option<usize>,
        sample: &SelectedSample,
        known: &mut KnownStacks,
    ) -> u32 {
        let (code, frames) = (self.export.sides[side].code, &self.export.frames);
        let app = code.selection.app_of_stack(sample);
        if known.below.replace((group_frame, app)) != Some((group_frame, app)) {
            known.generation += 1;
        }
        let mut stored = sample.stack;
        let mut stack = loop {
            match (
                known.stacks[stored.index()],
                code.selection.profile.stacks.split(stored),
            ) {
                ((generation, stack), _) if generation == known.generation => break stack,
                (_, Some((callers, _))) => {
                    known.unknown.push(stored);
                    stored = callers;
                }
                (_, None) => {
                    let app = app.and_then(|app| frames.of_app(side, app));
                    let cut = (stored == StackId::CUT).then_some(FrameTable::CUT);
                    let outermost = [group_frame, app, cut].into_iter().flatten();
                    break outermost.fold(0, |parent, frame| self.extend(parent, frame as u32));
                }
            }
        };
        while let Some(stored) = known.unknown.pop() {
            for &function in code.functions_on(stored) {
                stack = self.extend(stack, frames.of_function(side, function) as u32);
            }
            known.stacks[stored.index()] = (known.generation, stack);
        }
        stack
    }

    /// Finds or adds the stack that is `parent` with `frame` added.
    fn extend(&mut self, parent: u32, frame: u32) -> u32 {
        let new = u32::try_from(self.parents.len()).expect("memory ends before 2^32 stacks");
        let next = parent + 1;
        let is_next = next == new
            || (self.parents[next as usize], self.frames[next as usize]) == (parent, frame);
        let stack = match is_next {
            true => next,
            false => *self.branches.entry((parent, frame)).or_insert(new),
        };
        if stack == new {
            self.parents.push(parent);
            self.frames.push(frame);
        }
        stack
    }
}

impl Forest {
    pub fn new(export: &Export) -> Self {
        let mut growing = GrowingForest {
            export,
            parents: vec![0],
            frames: vec![FrameTable::ROOT as u32],
            branches: HashMap::default(),
        };
        let of_samples = Vec::from_iter((0..export.sides.len()).map(|side| growing.add_side(side)));
        let GrowingForest {
            parents,
            frames,
            branches,
            ..
        } = growing;
        drop(branches);
        Self {
            parents,
            frames,
            of_samples,
        }
        .ordered(&export.frames)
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
        // The stacks are mostly in order already, which this sort makes use of.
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
        for stack in self
            .parents
            .iter_mut()
            .chain(self.of_samples.iter_mut().flatten())
        {
            *stack = position(*stack as usize) as u32;
        }
        Self {
            parents: moved(self.parents),
            frames: moved(self.frames),
            of_samples: self.of_samples,
        }
    }

    /// The counts of the samples of one side that lie in `part`, in a list for each column.
    /// `new_columns` says which list each column of the selection goes to.
    pub fn counts(
        &self,
        export: &Export,
        side: usize,
        part: Range<usize>,
        new_columns: &[usize],
    ) -> Vec<StackCounts> {
        let lists = new_columns.iter().max().map_or(0, |last| last + 1);
        let mut counts = vec![StackCounts::new(); lists];
        for index in part {
            let (sample, stack) = (
                export.sides[side].samples[index],
                self.of_samples[side][index],
            );
            counts[new_columns[sample.column]].push((stack as usize, sample.count));
        }
        counts.into_iter().map(summed).collect()
    }

    /// The counts of all samples of one side, for each column.
    pub fn counts_by_column(&self, export: &Export, side: usize) -> Vec<StackCounts> {
        let columns = Vec::from_iter(0..export.sides[side].code.selection.columns.len());
        self.counts(export, side, 0..self.of_samples[side].len(), &columns)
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
pub fn summed(mut counts: StackCounts) -> StackCounts {
    counts.sort_unstable();
    let sum = |same: &[(usize, u64)]| same.iter().fold(0, |sum, &(_, n)| n.saturating_add(sum));
    let runs = counts.chunk_by(|a, b| a.0 == b.0);
    runs.map(|same| (same[0].0, sum(same))).collect()
}
