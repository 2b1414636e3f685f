//! A row's sample counts, one for each column.

/// A count for each column of a report. Only the columns with samples are stored: a profile by
/// thread can have thousands of columns, and most rows are in few of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ColumnCounts(smallvec::SmallVec<[(usize, u64); 1]>);

impl ColumnCounts {
    pub fn get(&self, column: usize) -> u64 {
        self.position(column).map_or(0, |at| self.0[at].1)
    }

    pub fn add(&mut self, column: usize, count: u64) {
        match self.position(column) {
            Ok(at) => self.0[at].1 = self.0[at].1.saturating_add(count),
            Err(at) if count > 0 => self.0.insert(at, (column, count)),
            Err(_) => {}
        }
    }

    pub fn add_all(&mut self, other: &ColumnCounts) {
        for (column, count) in other.iter() {
            self.add(column, count);
        }
    }

    /// Each column that has samples, in order, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().copied()
    }

    /// The counts with those of each column added to the column that `new_columns` gives it.
    pub fn regrouped(&self, new_columns: &[usize]) -> Self {
        let mut sums = Self::default();
        (self.iter()).for_each(|(column, count)| sums.add(new_columns[column], count));
        sums
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// The highest share of `totals` in any column.
    pub fn highest_share(&self, totals: &ColumnCounts) -> f64 {
        let shares = self.iter().map(|(c, count)| share(count, totals.get(c)));
        shares.fold(0.0, f64::max)
    }

    /// Whether any column has at least `percent` of its total.
    pub fn reaches(&self, percent: f64, totals: &ColumnCounts) -> bool {
        self.highest_share(totals) >= percent / 100.0
    }

    fn position(&self, column: usize) -> Result<usize, usize> {
        self.0.binary_search_by_key(&column, |&(column, _)| column)
    }
}

impl<'a> std::iter::Sum<&'a ColumnCounts> for ColumnCounts {
    fn sum<I: Iterator<Item = &'a ColumnCounts>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|counts| sum.add_all(counts));
        sum
    }
}

/// Adds up the (key, column, count) items of each key, in the order of the keys. Sorting walks
/// memory in order, and so beats a hash table once there are more keys than fit in a cache.
pub(crate) fn sum_by_key<K: Ord + Copy>(
    items: impl Iterator<Item = (K, usize, u64)>,
) -> Vec<(K, ColumnCounts)> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable_by_key(|&(key, column, _)| (key, column));
    let sums = items.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let mut counts = ColumnCounts::default();
        same.iter()
            .for_each(|&(_, column, count)| counts.add(column, count));
        (same[0].0, counts)
    });
    sums.collect()
}

/// `count` as a fraction of `total`, or 0 if that is 0.
pub fn share(count: u64, total: u64) -> f64 {
    if total == 0 {
        0.0
    } else {
        count as f64 / total as f64
    }
}
