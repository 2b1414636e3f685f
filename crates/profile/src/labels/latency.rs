//! The buckets into which the durations of traced calls fall.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use crate::HashMap;

/// The edges of the buckets within one power of ten. They are round numbers, so that a range which
/// a user types, such as `5ms..`, divides no bucket.
const EDGES: [u64; 14] = [10, 12, 15, 18, 20, 25, 30, 35, 40, 50, 60, 70, 80, 90];
/// From 100 ns to about a hundred days.
const DECADES: usize = 14;
const UNITS: [(&str, u64); 4] = [
    ("ns", 1),
    ("us", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
];

/// A range of durations that is at most a quarter as wide as its start, but for the first, which is
/// `0ns..100ns`. Buckets compare by their durations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Latency(u8);

impl Latency {
    const LAST: usize = DECADES * EDGES.len();

    #[inline]
    pub fn of(nanoseconds: u64) -> Self {
        let Some(decade) = nanoseconds.checked_ilog10().and_then(|n| n.checked_sub(2)) else {
            return Self(0);
        };
        let leading = nanoseconds / 10_u64.pow(decade + 1);
        let index = decade as usize * EDGES.len() + EDGES.partition_point(|&e| e <= leading);
        Self(index.min(Self::LAST) as u8)
    }

    /// The bucket of the next longer durations. The last bucket has none.
    pub fn next(self) -> Option<Self> {
        (usize::from(self.0) < Self::LAST).then(|| Self(self.0 + 1))
    }

    pub fn nanoseconds(self) -> Range<u64> {
        let edge = |i: usize| EDGES[i % EDGES.len()] * 10_u64.pow(1 + (i / EDGES.len()) as u32);
        let index = usize::from(self.0);
        index.checked_sub(1).map_or(0, edge)..edge(index)
    }

    /// The bucket that is displayed as `text`.
    pub fn parse(text: &str) -> Option<Self> {
        static BY_TEXT: LazyLock<HashMap<String, Latency>> = LazyLock::new(|| {
            let all = std::iter::successors(Some(Latency(0)), |bucket| bucket.next());
            all.map(|bucket| (bucket.to_string(), bucket)).collect()
        });
        BY_TEXT.get(text).copied()
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.nanoseconds();
        let [start, end] = [start, end].map(|edge| {
            let (name, size) = (UNITS.into_iter().rfind(|unit| unit.1 <= edge)).unwrap_or(UNITS[0]);
            format!("{}{name}", edge as f64 / size as f64)
        });
        out.pad(&format!("{start}..{end}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_buckets_are_narrow_leave_no_gap_and_are_read_back() {
        let mut end = 0;
        for bucket in std::iter::successors(Some(Latency::of(0)), |bucket| bucket.next()) {
            let range = bucket.nanoseconds();
            assert!(range.start == end && (end == 0 || range.end * 4 <= end * 5));
            assert_eq!([range.start, range.end - 1].map(Latency::of), [bucket; 2]);
            assert_eq!(Latency::parse(&bucket.to_string()), Some(bucket));
            end = range.end;
        }
        assert_eq!(Latency::of(u64::MAX).nanoseconds().end, end);
        let shown = [99, 950, 1_300_000, 5_000_000].map(|n| Latency::of(n).to_string());
        assert_eq!(
            shown,
            ["0ns..100ns", "900ns..1us", "1.2ms..1.5ms", "5ms..6ms"]
        );
        assert_eq!(Latency::parse("5ms..7ms"), None);
    }
}
