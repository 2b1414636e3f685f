//! Keeps a timeline small however long its profile runs: slices merge in pairs, and the numbers
//! in names are folded.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::Slice;
use super::folding::{MOST_NAMES, NameFolder};
use crate::{HashMap, IndexMap, LabelKey, Labels, Profile};

const MOST_SLICES: usize = 1024;
const MOST_CELLS: usize = 1 << 20;
/// While a run goes on, its slices of the last minute stay at a second or finer.
const RECENT: u64 = 60_000_000_000;
const WIDEST_RECENT: u64 = 1_000_000_000;

impl Profile {
    /// Merges slices until there are at most about a thousand, with a million cells. Each run keeps
    /// at least one. Past a thousand values of a label, folds the numbers in the newer ones,
    /// or in the lighter ones of processes, wakers and files. No total changes.
    pub fn bound_timeline(&mut self) {
        let mut most = MOST_SLICES;
        let is_small = self.cells.slices.len() <= most
            && self.cells.list.len() <= MOST_CELLS
            && self.cells.labels.len() <= MOST_NAMES;
        if is_small {
            return;
        }
        loop {
            let (slices, labels) = (self.merged_slices(most), self.folded_labels());
            self.cells.replace(slices, &labels);
            let (slices, cells) = (self.cells.slices.len(), self.cells.list.len());
            if cells <= MOST_CELLS || slices > most {
                return;
            }
            most = slices * 3 / 4;
        }
    }

    fn folded_labels(&self) -> Vec<Labels> {
        let mut folders = LabelKey::ALL.map(|_| NameFolder::default());
        let mut weights = vec![0_u64; self.cells.labels.len()];
        for cell in &self.cells.list {
            let weight = &mut weights[cell.stamp.labels.index()];
            *weight = weight.saturating_add(cell.count);
        }
        for key in [LabelKey::Pid, LabelKey::Waker, LabelKey::File] {
            for value in self.heaviest_first(key, &weights) {
                folders[key as usize].fold(value);
            }
        }
        let fold = |labels: &Labels| {
            let pairs = labels.iter();
            Labels::from_iter(pairs.map(|(key, value)| (key, folders[key as usize].fold(value))))
        };
        self.cells.labels.iter().map(fold).collect()
    }

    /// The values of `key`, given the `weights` of the sets of labels.
    fn heaviest_first(&self, key: LabelKey, weights: &[u64]) -> impl Iterator<Item = &Arc<str>> {
        let mut sums = IndexMap::<&Arc<str>, u64>::default();
        for (labels, &weight) in self.cells.labels.iter().zip(weights) {
            if let Some((_, value)) = labels.iter().find(|&(other, _)| other == key) {
                let sum = sums.entry(value).or_default();
                *sum = sum.saturating_add(weight);
            }
        }
        sums.sort_by_key(|_, &sum| Reverse(sum));
        sums.into_keys()
    }

    /// What each slice becomes if there are to be `most`. The narrowest merge first, and among
    /// those the oldest.
    fn merged_slices(&self, most: usize) -> Vec<Option<Slice>> {
        let slices = || self.cells.slices.iter().flatten();
        let mut lengths = HashMap::<u64, u64>::default();
        for slice in slices() {
            let length = lengths.entry(slice.origin).or_default();
            *length = slice.end().max(*length);
        }
        let live = self.runs.last().filter(|run| !run.finished);
        let merged = |slice: Slice| {
            let length = lengths[&slice.origin];
            let doubled = slice.doubled().filter(|_| slice.width < length)?;
            let is_recent = live.is_some_and(|run| run.started == slice.origin)
                && doubled.end().saturating_add(RECENT) > length;
            (!is_recent || doubled.width <= WIDEST_RECENT).then_some(doubled)
        };

        let mut open = BTreeSet::from_iter(slices().map(|&slice| (slice.width, slice)));
        let (mut became, mut settled) = (HashMap::default(), 0);
        while open.len() + settled > most
            && let Some((_, slice)) = open.pop_first()
        {
            match merged(slice) {
                Some(wider) => {
                    became.insert(slice, wider);
                    open.insert((wider.width, wider));
                }
                None => settled += 1,
            }
        }
        let last = |slice| std::iter::successors(slice, |slice| became.get(slice).copied()).last();
        self.cells.slices.iter().copied().map(last).collect()
    }
}
