//! `--by`: a selection's samples divided by thread, cgroup, state, time or id.
//!
//! The selection itself stays as it is. A view that is folded over one group in place of all
//! samples is that group's view.

mod arcs;
mod by;
mod keys;

use std::cmp::Reverse;
use std::ops::Range;

use profile::Sample;

use self::keys::{Key, KeyedSamples};
use crate::time::Intervals;
use crate::{Column, IndexMap, SampleSelection, SelectedArc, SelectedSample};

pub use by::By;
pub(crate) use keys::label_in;

/// The samples of one selection, in groups.
pub struct Breakdown {
    pub by: By,
    /// Times and CPUs are in ascending order, and the others start with the most samples.
    pub groups: Vec<Group>,
    /// With [`By::Time`], the width of the intervals and the least that it could be, in nanoseconds.
    pub interval_widths: Option<(u64, u64)>,
}

/// The samples that have one value of what they are divided by. An interval may have none.
pub struct Group {
    pub by: By,
    /// A name, a path, an id, or the second at which an interval starts. It can hold any character.
    pub value: String,
    /// For an id, the name of its thread or program.
    pub name: Option<String>,
    /// For a thread's id, that of its process.
    pub tgid: Option<u32>,
    /// For an interval, its nanoseconds since the earliest run began.
    pub elapsed: Option<Range<u64>>,
    pub(crate) samples: Vec<SelectedSample>,
    pub(crate) arcs: Vec<SelectedArc>,
}

impl Breakdown {
    /// Divides one selection, or both sides of a comparison alike. None may
    /// [lack](By::is_lacking_in) what it is divided by.
    ///
    /// Intervals of time are as narrow as the slices allow, or else as narrow as `most_intervals`
    /// does.
    pub fn of_sides(sides: &[&SampleSelection], by: By, most_intervals: Option<u64>) -> Vec<Self> {
        let divide = |selection: &&SampleSelection, intervals| Self::new(selection, by, intervals);
        match by {
            By::Time => (sides.iter().zip(Intervals::of_sides(sides, most_intervals)))
                .map(|(side, intervals)| divide(side, Some(intervals)))
                .collect(),
            _ => sides.iter().map(|side| divide(side, None)).collect(),
        }
    }

    fn new(selection: &SampleSelection, by: By, intervals: Option<Intervals>) -> Self {
        let keyed = KeyedSamples::new(selection, by, intervals.as_ref());
        let mut groups = Vec::from_iter(keyed.keys.iter().map(|key| (key, keyed.group(key))));
        for same in keyed.samples.chunk_by(|a, b| a.0 == b.0) {
            let (_, group) = &mut groups[same[0].0 as usize];
            let samples = Vec::from_iter(same.iter().map(|&(_, sample)| sample));
            group.fill(selection, &samples);
        }
        for (arc, count) in selection.profile.loose_arcs() {
            if let Some(index) = keyed.index_of(arc.context) {
                groups[index]
                    .1
                    .arcs
                    .extend(selection.select_arc(arc, count));
            }
        }
        groups.retain(|(key, group)| {
            let is_gap = || matches!(key, Key::Interval(_));
            !group.samples.is_empty() || !group.arcs.is_empty() || is_gap()
        });
        groups.sort_by_key(|&(key, _)| key);
        let mut groups = Vec::from_iter(groups.into_iter().map(|(_, group)| group));
        if !by.has_own_order() {
            groups.sort_by_cached_key(|group| Reverse(group.weight(&selection.columns)));
        }
        Self {
            by,
            groups,
            interval_widths: (intervals.as_ref()).map(|i| (i.width, i.widest_slice)),
        }
    }
}

impl Group {
    /// The group as the outermost frame of its stacks, such as `thread:NAME`.
    pub fn frame_name(&self) -> String {
        format!("{}:{}", self.by.name(), self.value)
    }

    /// Takes what is selected of `samples`, which are in the order of their contexts.
    fn fill(&mut self, selection: &SampleSelection, samples: &[Sample]) {
        self.samples = Vec::from_iter(samples.iter().filter_map(|&s| selection.select_sample(s)));
        if !selection.arcs.is_empty() {
            let by_context = samples.chunk_by(|a, b| a.context == b.context);
            let arcs = by_context.flat_map(|same| arcs::of(&selection.profile.stacks, same));
            self.arcs = Vec::from_iter(arcs.filter_map(|(arc, n)| selection.select_arc(arc, n)));
        }
    }

    /// Its samples of the first column's event.
    fn weight(&self, columns: &[Column]) -> u64 {
        let is_first = |column: usize| columns[column].event.measures_same_as(&columns[0].event);
        let samples = self.samples.iter().filter(|sample| is_first(sample.column));
        samples.fold(0, |sum, sample| sample.count.saturating_add(sum))
    }
}

/// What two sides have for each value: first the values of `second`, then those of `first` alone.
pub(crate) fn paired<'a, T>(
    first: Vec<(&'a Group, T)>,
    second: Vec<(&'a Group, T)>,
) -> Vec<(&'a Group, [Option<T>; 2])> {
    let mut pairs = IndexMap::<_, (_, [Option<T>; 2])>::default();
    for (side, items) in [(1, second), (0, first)] {
        for (group, item) in items {
            let entry = pairs.entry((&group.value, group.tgid));
            entry.or_insert((group, [None, None])).1[side] = Some(item);
        }
    }
    let mut pairs = Vec::from_iter(pairs.into_values());
    pairs.sort_by_key(|(group, _)| group.elapsed.as_ref().map(|elapsed| elapsed.start));
    pairs
}
