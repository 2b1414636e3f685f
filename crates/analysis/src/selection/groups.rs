//! Groups: the samples that have one value of the dimension that a query groups by.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use profile::{Cell, Context, LabelKey, Profile, StackCount};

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
    const PID: Dimension = Dimension::Label(LabelKey::Pid);
    if !matches!(dimension, Dimension::Process | Dimension::ThreadId | PID) {
        return HashMap::default();
    }
    let programs = Vec::from_iter(
        profile
            .images()
            .map(|(_, image)| shown(&image.path, false).to_string_lossy()),
    );
    let program = |context: Context| &*programs[context.app.0 as usize];
    let label = |cell: Cell, key| profile.labels(cell.stamp.labels).get(key);
    let id = |context| Some(Value::Number(dimension.id_in(context)?.into()));
    if dimension == PID {
        let by_program = profile.cells().filter_map(|cell| {
            // The processes that were too light to keep apart have no one name.
            let pid = label(cell, LabelKey::Pid).filter(|pid| pid.parse::<u32>().is_ok())?;
            Some((pid, cell.sample, program(cell.sample.context)))
        });
        return commonest_names(dimension, by_program, Value::from);
    }
    let by_program = (profile.samples())
        .filter_map(|sample| Some((id(sample.context)?, sample, program(sample.context))));
    let mut names = commonest_names(dimension, by_program, |id| id);
    if dimension == Dimension::ThreadId {
        let by_thread = profile.cells().filter_map(|cell| {
            Some((
                id(cell.sample.context)?,
                cell.sample,
                label(cell, LabelKey::Thread)?,
            ))
        });
        names.extend(commonest_names(dimension, by_thread, |id| id));
    }
    names
}

/// Each of `samples` comes with an id and a name.
fn commonest_names<'a, Id: Hash + Eq>(
    dimension: Dimension,
    samples: impl Iterator<Item = (Id, StackCount, &'a str)>,
    value_of: impl Fn(Id) -> Value,
) -> HashMap<GroupKey, String> {
    let mut parts = HashMap::<_, u64>::default();
    for (id, sample, name) in samples {
        let sum = parts.entry((id, sample.context, name)).or_default();
        *sum = sum.saturating_add(sample.count);
    }
    let mut sums = HashMap::<_, BTreeMap<_, u64>>::default();
    for ((id, context, name), count) in parts {
        let key = GroupKey::new(dimension, value_of(id), context);
        let sum = sums.entry(key).or_default().entry(name).or_default();
        *sum = sum.saturating_add(count);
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
