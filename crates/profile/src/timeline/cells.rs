//! The table of cells: which part of each count fell in which slice, under which labels.
//!
//! Every checkpoint passes here, so a cell is found without hashing: it is the latest of its
//! count, or a new one. Equal cells are joined later.

use super::{Labels, LabelsId, Slice, SliceId, Stamp};
use crate::IndexSet;

#[derive(Clone, Copy, Debug)]
pub(crate) struct StoredCell {
    /// The position of the count that it is part of.
    pub entry: u32,
    pub stamp: Stamp,
    pub count: u64,
}

/// Fewer cells than this take too little memory to be worth joining.
const FEW_CELLS: usize = 1 << 18;

#[derive(Clone, Debug, Default)]
pub(crate) struct Cells {
    pub slices: IndexSet<Option<Slice>>,
    pub labels: IndexSet<Labels>,
    pub list: Vec<StoredCell>,
    /// The position of each count's latest cell. It is only a hint, and checked.
    latest: Vec<u32>,
    /// The number of cells when they were last joined.
    joined: usize,
}

impl Cells {
    pub fn slice_id(&mut self, slice: Option<Slice>) -> SliceId {
        SliceId(self.slices.insert_full(slice).0 as u32)
    }

    pub fn labels_id(&mut self, labels: &Labels) -> LabelsId {
        let known = self.labels.get_index_of(labels);
        LabelsId(known.unwrap_or_else(|| self.labels.insert_full(labels.clone()).0) as u32)
    }

    #[inline]
    pub fn add(&mut self, entry: u32, stamp: Stamp, count: u64) {
        if self.latest.len() <= entry as usize {
            self.latest.resize(entry as usize + 1, u32::MAX);
        }
        let latest = &mut self.latest[entry as usize];
        match self.list.get_mut(*latest as usize) {
            Some(cell) if (cell.entry, cell.stamp) == (entry, stamp) => {
                cell.count = cell.count.saturating_add(count);
            }
            _ => {
                *latest = self.list.len() as u32;
                self.push(entry, stamp, count);
            }
        }
    }

    /// Like [`add`](Self::add), for a cell that is likely to be new.
    #[inline]
    pub fn push(&mut self, entry: u32, stamp: Stamp, count: u64) {
        self.list.push(StoredCell {
            entry,
            stamp,
            count,
        });
    }

    /// Adds the cells of `other` to which `map_cell` gives an entry and a count here, with the
    /// slices and labels that those use.
    pub fn add_all(
        &mut self,
        other: &Self,
        mut map_cell: impl FnMut(StoredCell) -> Option<(u32, u64)>,
    ) {
        let mut slices = vec![None; other.slices.len()];
        let mut labels = vec![None; other.labels.len()];
        self.list.reserve(other.list.len());
        for &cell in &other.list {
            let Some((entry, count)) = map_cell(cell) else {
                continue;
            };
            let (slice, owner) = (cell.stamp.slice.index(), cell.stamp.labels.index());
            let stamp = Stamp {
                slice: *slices[slice].get_or_insert_with(|| self.slice_id(other.slices[slice])),
                labels: *labels[owner].get_or_insert_with(|| self.labels_id(&other.labels[owner])),
            };
            self.add(entry, stamp, count);
        }
        if self.list.len() > 2 * self.joined + FEW_CELLS {
            self.join_equal();
        }
    }

    /// Puts other slices and labels in the place of the present ones, in their order.
    pub fn replace(&mut self, slices: Vec<Option<Slice>>, labels: &[Labels]) {
        self.slices.clear();
        self.labels.clear();
        let slices = Vec::from_iter(slices.into_iter().map(|slice| self.slice_id(slice)));
        let labels = Vec::from_iter(labels.iter().map(|labels| self.labels_id(labels)));
        for StoredCell { stamp, .. } in &mut self.list {
            stamp.slice = slices[stamp.slice.index()];
            stamp.labels = labels[stamp.labels.index()];
        }
        self.join_equal();
    }

    fn join_equal(&mut self) {
        let key = |cell: &StoredCell| {
            let stamp = u64::from(cell.stamp.labels.0) << 32 | u64::from(cell.stamp.slice.0);
            u128::from(cell.entry) << 64 | u128::from(stamp)
        };
        self.list.sort_unstable_by_key(key);
        self.list.dedup_by(|next, kept| {
            let is_equal = key(next) == key(kept);
            if is_equal {
                kept.count = kept.count.saturating_add(next.count);
            }
            is_equal
        });
        self.joined = self.list.len();
    }
}
