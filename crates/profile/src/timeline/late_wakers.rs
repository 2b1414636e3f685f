//! Gives wakers to the time that was counted while a wait had not ended.

use super::cells::StoredCell;
use super::{Slice, Stamp};
use crate::{HashMap, LabelKey, Profile, Rewrite};

/// Counts that a profile has already, but without their wakers. Their slices may be of any width.
#[derive(Debug, Default)]
pub struct LateWakers(pub Profile);

impl Rewrite for LateWakers {
    fn finish(&self, copy: &mut Profile) {
        copy.take_wakers(&self.0);
    }
}

impl Profile {
    /// Moves counts without a waker to the wakers that `late` has for the same stack, labels and
    /// time. No total changes.
    fn take_wakers(&mut self, late: &Profile) {
        // Merging into empty tables gives the late cells this profile's ids of stacks.
        let own = (
            std::mem::take(&mut self.counts),
            std::mem::take(&mut self.cells),
        );
        self.merge(late);
        let late = Vec::from_iter(self.cells().filter_map(|cell| {
            let labels = self.labels(cell.stamp.labels).clone();
            Some((cell.sample, self.slice(cell.stamp.slice)?, labels))
        }));
        (self.counts, self.cells) = own;

        let mut unnamed = HashMap::<_, Vec<(Slice, usize)>>::default();
        for (position, cell) in self.cells.list.iter().enumerate() {
            if let Some(slice) = self.slice(cell.stamp.slice) {
                let key = (self.counts.key(cell.entry), cell.stamp.labels);
                unnamed.entry(key).or_default().push((slice, position));
            }
        }
        unnamed.values_mut().for_each(|cells| cells.sort_unstable());
        for (sample, during, labels) in late {
            let before = self.add_labels(&labels.clone().without(LabelKey::Waker));
            let Some(cells) = unnamed.get(&((sample.context, sample.stack), before)) else {
                continue;
            };
            let (labels, mut left) = (self.add_labels(&labels), sample.count);
            let start = (during.origin, during.start);
            let first = cells.partition_point(|(slice, _)| (slice.origin, slice.end()) <= start);
            for &(slice, position) in &cells[first..] {
                if (slice.origin, slice.start) >= (during.origin, during.end()) {
                    break;
                }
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
