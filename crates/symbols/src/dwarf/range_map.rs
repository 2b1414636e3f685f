//! Ranges of addresses, which may overlap, each with a value.

use std::ops::Range;

pub(super) struct RangeMap<T> {
    /// The entries, in ascending order of their starts.
    entries: Vec<Entry<T>>,
}

struct Entry<T> {
    range: Range<u64>,
    /// The highest end among this entry and all before it. A search backwards can stop by it.
    reach: u64,
    value: T,
}

impl<T: Copy + Ord> RangeMap<T> {
    /// Leaves out the ranges of discarded code. Linkers move those to 0, or to 1 where 0 would end
    /// a list.
    pub fn new(ranges: Vec<(Range<u64>, T)>, has_code_at_0: bool) -> Self {
        let mut kept = ranges;
        kept.retain(|(range, _)| !range.is_empty() && (range.start > 1 || has_code_at_0));
        kept.sort_unstable_by_key(|(range, _)| range.start);
        let mut reach = 0;
        let entries = kept.into_iter().map(|(range, value)| {
            reach = range.end.max(reach);
            Entry {
                range,
                reach,
                value,
            }
        });
        Self {
            entries: entries.collect(),
        }
    }

    /// The lowest value at `address`. Of several copies of a function, linkers keep the first.
    pub fn at(&self, address: u64) -> Option<T> {
        let count = self
            .entries
            .partition_point(|entry| entry.range.start <= address);
        let before = self.entries[..count].iter().rev();
        let near = before.take_while(|entry| entry.reach > address);
        let around = near.filter(|entry| entry.range.end > address);
        around.map(|entry| entry.value).min()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.entries.iter().map(|entry| entry.range.clone())
    }
}
