//! Ranges of addresses, which may overlap, each with a value.

use std::ops::Range;

pub(super) struct RangeMap<T> {
    /// Sorted by their starts. Each has the highest end of all ranges up to it, and its value.
    ranges: Vec<(Range<u64>, u64, T)>,
}

impl<T: Copy + Ord> RangeMap<T> {
    /// Leaves out the ranges of discarded code. Linkers move those to 0, or to 1 where 0 would end
    /// a list.
    pub fn new(ranges: Vec<(Range<u64>, T)>, has_code_at_0: bool) -> Self {
        let kept = ranges.into_iter();
        let kept =
            kept.filter(|(range, _)| !range.is_empty() && (range.start > 1 || has_code_at_0));
        let mut ranges: Vec<_> = kept.map(|(range, value)| (range, 0, value)).collect();
        ranges.sort_unstable_by_key(|(range, ..)| range.start);
        let mut highest = 0;
        for (range, reach, _) in &mut ranges {
            highest = range.end.max(highest);
            *reach = highest;
        }
        Self { ranges }
    }

    /// The lowest value at `address`. Of several copies of a function, linkers keep the first.
    pub fn at(&self, address: u64) -> Option<T> {
        let count = self.ranges.partition_point(|(r, ..)| r.start <= address);
        let before = self.ranges[..count].iter().rev();
        let near = before.take_while(|(_, reach, _)| *reach > address);
        let around = near.filter(|(range, ..)| range.end > address);
        around.map(|&(.., value)| value).min()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.ranges.iter().map(|(range, ..)| range.clone())
    }
}
