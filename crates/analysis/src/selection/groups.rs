//! Groups: the samples that have one value of the dimension that a query groups by.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use profile::{Context, LabelKey, Profile, StackCount};

use crate::{Dimension, HashMap, IndexMap, Value, shown};

/// What the samples of a group have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKey {
    pub dimension: Dimension,
    pub value: Value,
    /// For a thread's id, the id of its process. A later process may use the thread's id again.
    pub process: Option<u32>,
}

/// A part of a selection's samples and arcs. An interval of time may have none.
#[derive(Clone, Debug)]
pub struct Group {
    /// `None` for the group of all samples.
    pub key: Option<GroupKey>,
    /// For an id, the name of its thread or program.
    pub name: Option<String>,
    pub(super) samples: Range<usize>,
    pub(super) arcs: Range<usize>,
}

impl GroupKey {
    pub(super) fn new(dimension: Dimension, value: Value, context: Context) -> Self {
        let process = Dimension::Process
            .id_in(context)
            .filter(|_| dimension == Dimension::ThreadId);
        Self {
            dimension,
            value,
            process,
        }
    }

    /// The group's nanoseconds since the earliest run began, if it is an interval.
    pub fn elapsed(&self) -> Option<Range<u64>> {
        match self.value {
            Value::Interval { start, end } => Some(start..end),
            _ => None,
        }
    }

    /// What makes two groups the same on both sides of a comparison. Their last intervals may end
    /// at different times.
    pub fn identity(&self) -> (String, Option<u32>) {
        (self.value.to_string(), self.process)
    }
}

/// The name that each process or thread had for most of its samples. A thread goes by its own names
/// if those were recorded, and otherwise by its programs, as a process does.
pub(super) fn names_of_ids(profile: &Profile, dimension: Dimension) -> HashMap<GroupKey, String> {
    if !matches!(dimension, Dimension::Process | Dimension::ThreadId) {
        return HashMap::default();
    }
    let programs = Vec::from_iter(
        profile
            .images()
            .map(|(_, image)| shown(&image.path, false).to_string_lossy()),
    );
    let by_program = profile
        .samples()
        .map(|sample| (sample, &*programs[sample.context.app.0 as usize]));
    let mut names = commonest_names(dimension, by_program);
    if dimension == Dimension::ThreadId {
        let by_thread = profile.cells().filter_map(|cell| {
            Some((
                cell.sample,
                profile.labels(cell.stamp.labels).get(LabelKey::Thread)?,
            ))
        });
        names.extend(commonest_names(dimension, by_thread));
    }
    names
}

fn commonest_names<'a>(
    dimension: Dimension,
    samples: impl Iterator<Item = (StackCount, &'a str)>,
) -> HashMap<GroupKey, String> {
    let mut sums = HashMap::<_, BTreeMap<_, u64>>::default();
    for (sample, name) in samples {
        if let Some(id) = dimension.id_in(sample.context) {
            let key = GroupKey::new(dimension, Value::Number(id.into()), sample.context);
            let sum = sums.entry(key).or_default().entry(name).or_default();
            *sum = sum.saturating_add(sample.count);
        }
    }
    let names = sums.into_iter().filter_map(|(key, names)| {
        let (name, _) = names.into_iter().min_by_key(|&(_, sum)| Reverse(sum))?;
        Some((key, name.to_owned()))
    });
    names.collect()
}

/// The items that two sides have for each group: first the groups of `second`, then those of `first`
/// alone. Intervals stay in the order of time.
pub(crate) fn pair_groups<'a, T>(
    first: Vec<T>,
    second: Vec<T>,
    group_of: impl Fn(&T) -> &'a Group,
) -> Vec<(&'a Group, [Option<T>; 2])> {
    let mut pairs = IndexMap::<_, (_, [Option<T>; 2])>::default();
    for (side, items) in [(1, second), (0, first)] {
        for item in items {
            let group = group_of(&item);
            let entry = pairs.entry(group.key.as_ref().map(GroupKey::identity));
            let (_, sides) = entry.or_insert((group, [None, None]));
            sides[side] = Some(item);
        }
    }
    let mut pairs = Vec::from_iter(pairs.into_values());
    pairs.sort_by_key(|(group, _)| Some(group.key.as_ref()?.elapsed()?.start));
    pairs
}
