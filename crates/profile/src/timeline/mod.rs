//! When each count was sampled, and whose it is.
//!
//! A profile's counts are its totals. Its timeline divides them into cells, each with a slice of
//! time and labels. A view that does not ask for those never meets them. Counts from older
//! releases and from OProfile have no cells.

mod bounds;
mod buffer;
mod cells;
mod folding;
mod late_wakers;
mod slice;
mod stamp;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

pub use self::buffer::CellBuffer;
pub(crate) use self::cells::Cells;
use self::cells::StoredCell;
pub use self::late_wakers::LateWakers;
pub use self::slice::Slice;
pub use self::stamp::{LabelsId, SliceId, Stamp};
use crate::{Context, EventId, LabelKey, Labels, Profile, Run, StackCount, StackId};

const FETCHED_AT_ONCE: usize = 512;

/// The part of a count that has one stamp. Several cells may differ in nothing but their counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The sample's `count` holds only this cell's part.
    pub sample: StackCount,
    pub stamp: Stamp,
}

impl Profile {
    /// `None` stands for samples that came without their times.
    pub fn add_slice(&mut self, slice: Option<Slice>) -> SliceId {
        self.cells.slice_id(slice)
    }

    pub fn add_labels(&mut self, labels: &Labels) -> LabelsId {
        self.cells.labels_id(labels)
    }

    /// Like [`add_samples`](Self::add_samples), for samples whose time and owner are known.
    #[inline]
    pub fn add_cell(&mut self, context: Context, stack: StackId, stamp: Stamp, count: u64) {
        let entry = self.counts.add(context, stack, count);
        self.cells.add(entry, stamp, count);
    }

    /// Gives stamps to parts of a count that has been added already. It is for readers of files,
    /// which then ask whether the [cells fit](Self::cells_fit).
    pub fn divide_count(
        &mut self,
        context: Context,
        stack: StackId,
        parts: impl IntoIterator<Item = (Stamp, u64)>,
    ) {
        let entry = self.counts.add(context, stack, 0);
        for (stamp, count) in parts {
            self.cells.push(entry, stamp, count);
        }
    }

    /// Whether no count is less than the sum of its cells.
    pub fn cells_fit(&self) -> bool {
        if self.cells.list.is_empty() {
            return true;
        }
        let mut sums = vec![0_u64; self.counts.len()];
        for cell in &self.cells.list {
            let sum = &mut sums[cell.entry as usize];
            *sum = sum.saturating_add(cell.count);
        }
        (self.counts.iter().zip(sums)).all(|((.., count), sum)| sum <= count)
    }

    pub fn slice(&self, id: SliceId) -> Option<Slice> {
        self.cells.slices[id.index()]
    }

    /// The slices in the order of their ids.
    pub fn slices(&self) -> impl ExactSizeIterator<Item = Option<Slice>> {
        self.cells.slices.iter().copied()
    }

    pub fn labels(&self, id: LabelsId) -> &Labels {
        &self.cells.labels[id.index()]
    }

    /// The labels in the order of their ids.
    pub fn all_labels(&self) -> impl ExactSizeIterator<Item = &Labels> {
        self.cells.labels.iter()
    }

    /// The cells, in no particular order.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.cells.list.iter().filter_map(|cell| self.cell(cell))
    }

    /// Gives each count that has cells to `visit`, in ascending order of their stacks, with the stamp
    /// and the part of each cell. It sorts the cells' positions in linear time, since a sorted copy
    /// would double a recorder's memory.
    pub fn visit_cells(&self, mut visit: impl FnMut(Context, StackId, &mut [(Stamp, u64)])) {
        let list = &self.cells.list;
        let mut next = vec![0_u32; self.counts.len()];
        list.iter().for_each(|cell| next[cell.entry as usize] += 1);
        let all = (self.counts.iter().zip(0..)).map(|((_, stack, _), entry)| (stack, entry));
        let mut entries = Vec::from_iter(all.filter(|&(_, entry)| next[entry as usize] > 0));
        entries.sort_unstable_by_key(|&(stack, entry)| {
            (stack.index() as u64) << 32 | u64::from(entry)
        });
        (entries.iter()).fold(0, |start, &(_, entry)| {
            start + std::mem::replace(&mut next[entry as usize], start)
        });
        let mut positions = vec![0_u32; list.len()];
        for (position, cell) in (0..).zip(list) {
            positions[next[cell.entry as usize] as usize] = position;
            next[cell.entry as usize] += 1;
        }
        // A loop that only fetches waits for many lines of memory at once.
        let chunks = positions.chunks(FETCHED_AT_ONCE);
        let mut cells =
            chunks.flat_map(|chunk| Vec::from_iter(chunk.iter().map(|&at| list[at as usize])));
        let (mut parts, mut start) = (Vec::new(), 0);
        for (stack, entry) in entries {
            let end = next[entry as usize] as usize;
            parts.clear();
            parts.extend(
                cells
                    .by_ref()
                    .take(end - start)
                    .map(|cell| (cell.stamp, cell.count)),
            );
            if !stack.is_empty() {
                visit(self.counts.key(entry).0, stack, &mut parts);
            }
            start = end;
        }
    }

    #[inline]
    fn cell(&self, cell: &StoredCell) -> Option<Cell> {
        let (context, stack) = self.counts.key(cell.entry);
        Some(Cell {
            sample: self.sample(context, stack, cell.count)?,
            stamp: cell.stamp,
        })
    }

    /// The time of `slice` in nanoseconds since 1970, less what lies after the end of its run. It
    /// is never empty.
    pub fn span_of(&self, slice: Slice) -> Range<u64> {
        let [start, end] = [slice.start, slice.end()].map(|t| slice.origin.saturating_add(t));
        let run = self.runs.started_at(slice.origin);
        let start = start.min(u64::MAX - 1);
        start..run.map_or(end, |run| run.ended.min(end)).max(start + 1)
    }

    /// Gives a profile of one run that has no timeline a single slice, so that its counts stay
    /// apart from those of other runs in a sum. `started` is for one that does not know its run.
    pub fn keep_run_apart(&mut self, started: u64) {
        if self.runs.len() > 1 || !self.cells.list.is_empty() {
            return;
        }
        self.runs.resize_with(1, || Run {
            started,
            ended: started,
            finished: true,
            ..Run::default()
        });
        let stamp = Stamp {
            slice: self.add_slice(Some(Slice::around(self.runs[0].started, 0))),
            labels: self.add_labels(&Labels::default()),
        };
        for (entry, (.., count)) in (0..).zip(self.counts.iter()) {
            self.cells.push(entry, stamp, count);
        }
    }

    /// Moves all slices, which must be of the narrowest width, to the run that `started` then.
    pub fn move_slices_to_run(&mut self, started: u64) {
        if self.slices().flatten().any(|slice| slice.origin != started) {
            let middle = |slice: Slice| slice.origin + slice.start + slice.width / 2;
            let moved = |slice| Slice::around(started, middle(slice).saturating_sub(started));
            let slices = self.slices().map(|slice| slice.map(moved)).collect();
            let labels = Vec::from_iter(self.all_labels().cloned());
            self.cells.replace(slices, &labels);
        }
    }

    /// Changes each value of `key` for which `renamed` gives another.
    pub fn rename_values(&mut self, key: LabelKey, renamed: impl Fn(&str) -> Option<Arc<str>>) {
        let labels =
            Vec::from_iter(self.all_labels().map(
                |labels| match labels.get(key).and_then(&renamed) {
                    Some(value) => labels.clone().with(key, value),
                    None => labels.clone(),
                },
            ));
        self.cells.replace(self.slices().collect(), &labels);
    }

    /// Joins the cells that differ only in labels other than `keys`, or in their slices unless
    /// `keeps_slices`. Where nothing is kept, the timeline goes.
    pub fn coarsen_timeline(&mut self, keeps_slices: bool, keys: &[LabelKey]) {
        if !keeps_slices && keys.is_empty() {
            self.cells = Cells::default();
            return;
        }
        let kept = |labels: &Labels| {
            let pairs = labels.iter().filter(|(key, _)| keys.contains(key));
            Labels::from_iter(pairs.map(|(key, value)| (key, value.clone())))
        };
        let labels = Vec::from_iter(self.all_labels().map(kept));
        let slices = self.slices().map(|slice| slice.filter(|_| keeps_slices));
        self.cells.replace(slices.collect(), &labels);
    }

    /// Whether the time of any count is unknown.
    pub fn lacks_times(&self) -> bool {
        self.has_counts_without(|stamp| self.slice(stamp.slice).is_some())
    }

    /// Whether `key` went unrecorded: for any count if it applies to all counts, and else for all.
    pub fn lacks_label(&self, key: LabelKey) -> bool {
        // A traced call is in no one state.
        let is_exempt =
            |labels: &Labels| key == LabelKey::State && labels.get(LabelKey::Call).is_some();
        let has_value = |labels: &Labels| labels.get(key).is_some();
        match key.applies_to_all_counts() {
            true => {
                let is_noted = |labels| has_value(labels) || is_exempt(labels);
                self.has_counts_without(|stamp| is_noted(self.labels(stamp.labels)))
                    || self.total() > 0 && !self.all_labels().any(has_value)
            }
            false => !self.all_labels().any(has_value),
        }
    }

    fn has_counts_without(&self, has: impl Fn(Stamp) -> bool) -> bool {
        let known = self.cells.list.iter().filter(|cell| has(cell.stamp));
        known.fold(0_u64, |sum, cell| sum.saturating_add(cell.count)) < self.total()
    }

    /// Whether `key` had so many values that some have been [folded](Self::bound_timeline): into
    /// `worker-<N>`, or at last into `[other]`.
    pub fn has_folded_values(&self, key: LabelKey) -> bool {
        let mut values = self.all_labels().filter_map(|labels| labels.get(key));
        values.any(folding::is_folded)
    }

    /// The profile with only the cells whose slice and labels are both kept. Counts without cells
    /// and loose arcs are dropped. Events, images, stacks, runs and books stay, with their ids.
    pub fn narrowed(
        mut self,
        keeps_slice: impl FnMut(Option<Slice>) -> bool,
        keeps_labels: impl FnMut(&Labels) -> bool,
    ) -> Self {
        let slices = Vec::from_iter(self.slices().map(keeps_slice));
        let labels = Vec::from_iter(self.all_labels().map(keeps_labels));
        self.loose_arcs.clear();
        self.recount(
            |_,
             Stamp {
                 slice,
                 labels: owner,
             },
             count| {
                (slices[slice.index()] && labels[owner.index()]).then_some(count)
            },
        );
        self
    }

    /// Multiplies the counts of `event` by `factor`. What rounding leaves over is carried in
    /// `remainder`, from 0 to 1. All counts must have cells.
    pub fn scale(&mut self, event: EventId, factor: f64, remainder: &mut f64) {
        self.recount(|context, _, count| {
            if context.event != event {
                return Some(count);
            }
            let exact = count as f64 * factor + *remainder;
            *remainder = exact.fract();
            Some(exact as u64)
        });
    }

    /// Makes the counts anew from the cells, each of which gets a new count or is dropped.
    fn recount(&mut self, mut new_count: impl FnMut(Context, Stamp, u64) -> Option<u64>) {
        let counts = std::mem::take(&mut self.counts);
        let cells = std::mem::take(&mut self.cells);
        self.cells.add_all(&cells, |cell| {
            let (context, stack) = counts.key(cell.entry);
            let count = new_count(context, cell.stamp, cell.count)?;
            Some((self.counts.add(context, stack, count), count))
        });
    }
}
