//! Adds up a recorder's samples before they become cells.
//!
//! Rings are read one after the other, so the time goes back by a few slices with each. Here a
//! count has its recent slices side by side, and a sample touches one line of the CPU's cache.

use super::{Cells, LabelsId, SliceId, Stamp};
use crate::{Context, Profile, StackId};

/// How many slices are buffered for each count.
const SLICES: usize = 12;
/// How many of a count's buffered slices come before the slice of its first sample.
const EARLIER_SLICES: u32 = 5;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct Recent {
    labels: u32,
    first_slice: u32,
    counts: [u16; SLICES],
}

/// The cells of one profile that it has yet to be given.
#[derive(Debug, Default)]
pub struct CellBuffer(Vec<Recent>);

impl CellBuffer {
    /// Like [`Profile::add_cell`], but the cell may be held back until [`flush`](Self::flush).
    #[inline]
    pub fn add(
        &mut self,
        profile: &mut Profile,
        (context, stack): (Context, StackId),
        stamp: Stamp,
        count: u64,
    ) {
        let entry = profile.counts.add(context, stack, count);
        if let Some(recent) = self.0.get_mut(entry as usize)
            && recent.labels == stamp.labels.0
            && let position = stamp.slice.0.wrapping_sub(recent.first_slice)
            && let Some(sum) = recent.counts.get_mut(position as usize)
            && let Ok(new) = count.saturating_add((*sum).into()).try_into()
        {
            *sum = new;
        } else {
            self.start_anew(&mut profile.cells, entry, stamp, count);
        }
    }

    fn start_anew(&mut self, cells: &mut Cells, entry: u32, stamp: Stamp, count: u64) {
        let Ok(small) = count.try_into() else {
            return cells.push(entry, stamp, count);
        };
        let mut new = Recent {
            labels: stamp.labels.0,
            first_slice: stamp.slice.0.saturating_sub(EARLIER_SLICES),
            counts: [0; SLICES],
        };
        new.counts[(stamp.slice.0 - new.first_slice) as usize] = small;
        match self.0.get_mut(entry as usize) {
            Some(old) => std::mem::replace(old, new).flush(entry, cells),
            None => {
                self.0.resize(entry as usize, Recent::default());
                self.0.push(new);
            }
        }
    }

    pub fn flush(&mut self, profile: &mut Profile) {
        for (entry, recent) in (0..).zip(std::mem::take(&mut self.0)) {
            recent.flush(entry, &mut profile.cells);
        }
    }
}

impl Recent {
    fn flush(self, entry: u32, cells: &mut Cells) {
        let slices = (self.first_slice..).zip(self.counts);
        for (slice, count) in slices.filter(|&(_, count)| count > 0) {
            let (slice, labels) = (SliceId(slice), LabelsId(self.labels));
            cells.push(entry, Stamp { slice, labels }, count.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::merge::tests::profile;

    #[test]
    fn each_sample_reaches_its_cell_in_any_order_and_of_any_weight() {
        let mut profile = profile(1, &[(&[1], 0), (&[2], 0), (&[3], 0)]);
        let samples = Vec::from_iter(profile.samples());
        let (mut buffer, mut expected) = (CellBuffer::default(), BTreeMap::<_, u64>::new());
        for i in 0..5000_u32 {
            let sample = samples[(2 - i % 3) as usize];
            let (slice, labels) = (SliceId(i / 100 + i * 7 % 9), LabelsId(i / 70 % 2));
            let count = [1, 1, 1, 40_000, 1, 1, 1 << 40][i as usize % 7];
            let stamp = Stamp { slice, labels };
            buffer.add(&mut profile, (sample.context, sample.stack), stamp, count);
            *expected.entry((sample.stack, slice, labels)).or_default() += count;
        }
        buffer.flush(&mut profile);
        let mut found = BTreeMap::new();
        for crate::Cell { sample, stamp } in profile.cells() {
            let key = (sample.stack, stamp.slice, stamp.labels);
            *found.entry(key).or_default() += sample.count;
        }
        assert_eq!(found, expected);
        assert_eq!(profile.total(), expected.values().sum());
    }
}
