//! Gives wakers to the time that was counted while a wait had not ended.

use super::cells::StoredCell;
use super::{Slice, Stamp};
use crate::{HashMap, Interrupt, LabelKey, Profile, Rewrite, Waker};

/// Counts that a profile has already, but without their wakers or as ended by a timer.
/// Their slices may be of any width.
#[derive(Debug, Default)]
pub struct LateWakers(pub Profile);

impl Rewrite for LateWakers {
    fn finish(&self, copy: &mut Profile) {
        copy.take_wakers(&self.0);
    }
}

impl Profile {
    /// Moves counts to the wakers that `late` has for the same stack, labels and
    /// time. No total changes.
    fn take_wakers(&mut self, late: &Profile) {
        // Merging into empty tables gives the late cells this profile's ids of stacks.
        let own = (
            std::mem::take(&mut self.counts),
            std::mem::take(&mut self.cells),
        );
        self.merge(late);
        let mut late = Vec::from_iter(self.cells().filter_map(|cell| {
            let labels = self.labels(cell.stamp.labels).clone();
            Some((cell.sample, self.slice(cell.stamp.slice)?, labels))
        }));
        (self.counts, self.cells) = own;
        // Where time has both, the thread's claim must not find it gone to the timer.
        late.sort_by_key(|(.., labels)| matches!(labels.waker(), Some(Waker::Interrupt(_))));
        let timer = Waker::Interrupt(Interrupt::Hard).to_string();

        let mut unnamed = HashMap::<_, Vec<(Slice, usize)>>::default();
        for (position, cell) in self.cells.list.iter().enumerate() {
            if let Some(slice) = self.slice(cell.stamp.slice) {
                let key = (self.counts.key(cell.entry), cell.stamp.labels);
                unnamed.entry(key).or_default().push((slice, position));
            }
        }
        unnamed.values_mut().for_each(|cells| cells.sort_unstable());
        for (sample, during, labels) in late {
            let before = [
                labels.clone().without(LabelKey::Waker),
                labels.clone().with(LabelKey::Waker, &*timer),
            ];
            let keys =
                before.map(|labels| ((sample.context, sample.stack), self.add_labels(&labels)));
            let lists = keys.iter().filter_map(|key| unnamed.get(key));
            let (labels, mut left) = (self.add_labels(&labels), sample.count);
            for &(slice, position) in lists.flat_map(|cells| overlapping(cells, during)) {
                // A cell holds all threads that waited alike, and not all of those may be late.
                let share = sample.count.div_ceil((during.width / slice.width).max(1));
                let cell = &mut self.cells.list[position];
                let moved = cell.count.min(share).min(left);
                (cell.count, left) = (cell.count - moved, left - moved);
                let StoredCell { entry, stamp, .. } = *cell;
                self.cells.push(entry, Stamp { labels, ..stamp }, moved);
            }
        }
        self.cells.list.retain(|cell| cell.count > 0);
    }
}

/// The part of `cells`, which are sorted by their slices, that has time in common with `other`.
fn overlapping(cells: &[(Slice, usize)], other: Slice) -> &[(Slice, usize)] {
    let [start, end] = [other.start, other.end()].map(|time| (other.origin, time));
    let cells = &cells[cells.partition_point(|(slice, _)| (slice.origin, slice.end()) <= start)..];
    &cells[..cells.partition_point(|(slice, _)| (slice.origin, slice.start) < end)]
}
