//! Finds the group of each sample, and what each group is called.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profile::{Context, LabelKey, Labels, Profile, Sample};

use super::Group;
use super::by::By;
use crate::time::Intervals;
use crate::{HashMap, IndexSet, SampleSelection, seconds, shown};

/// What the samples of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key<'a> {
    Label(&'a str),
    Interval(u64),
    /// An id and, for a thread's, that of its process.
    Id(u32, Option<u32>),
}

pub(super) struct KeyedSamples<'a> {
    by: By,
    intervals: Option<&'a Intervals>,
    pub keys: IndexSet<Key<'a>>,
    /// All samples, selected or not, each with an index into `keys`. They are in the order of that
    /// index, their context and their stack, and no two agree in all three.
    pub samples: Vec<(u32, Sample)>,
    /// For each id, the names that it had, each with its samples.
    names: HashMap<Key<'a>, BTreeMap<String, u64>>,
}

impl<'a> KeyedSamples<'a> {
    pub fn new(selection: &'a SampleSelection, by: By, intervals: Option<&'a Intervals>) -> Self {
        let profile = &selection.profile;
        let listed = intervals.into_iter().flat_map(Intervals::listed);
        let mut keys = IndexSet::from_iter(listed.map(Key::Interval));
        let mut index = |key: Option<Key<'a>>| Some(keys.insert_full(key?).0 as u32);
        let cells = profile.cells();
        let mut samples: Vec<_> = if let Some(intervals) = intervals {
            let interval = |slice| Key::Interval(intervals.number_of(&profile.span_of(slice)));
            let of_slice = Vec::from_iter(profile.slices().map(|s| index(s.map(interval))));
            (cells.filter_map(|c| Some((of_slice[c.stamp.slice.index()]?, c.sample)))).collect()
        } else if by.facet().is_some() {
            let of_labels = Vec::from_iter(
                profile
                    .all_labels()
                    .map(|l| index(label_in(by, l).map(Key::Label))),
            );
            (cells.filter_map(|c| Some((of_labels[c.stamp.labels.index()]?, c.sample)))).collect()
        } else {
            let samples = profile.samples();
            (samples.filter_map(|s| Some((index(id(by, s.context))?, s)))).collect()
        };
        let place = |&(key, sample): &(u32, Sample)| (key, sample.context, sample.stack);
        samples.sort_unstable_by_key(place);
        samples.dedup_by(|next, kept| {
            let is_same = place(next) == place(kept);
            if is_same {
                kept.1.count = kept.1.count.saturating_add(next.1.count);
            }
            is_same
        });
        Self {
            by,
            intervals,
            keys,
            samples,
            names: names_of_ids(profile, by),
        }
    }

    /// The index of the key that `context` alone decides, if it has samples.
    pub fn index_of(&self, context: Context) -> Option<usize> {
        self.keys.get_index_of(&id(self.by, context)?)
    }

    /// The group of `key`, still without its samples.
    pub fn group(&self, key: &Key<'a>) -> Group {
        let (value, tgid, elapsed) = match *key {
            Key::Label(label) => (label.to_owned(), None, None),
            Key::Id(id, tgid) => (id.to_string(), tgid, None),
            Key::Interval(number) => {
                let elapsed = self.intervals.map(|intervals| intervals.elapsed(number));
                let start = elapsed.as_ref().map_or(0, |elapsed| elapsed.start);
                (seconds(start), None, elapsed)
            }
        };
        let names = self.names.get(key).into_iter().flatten();
        Group {
            by: self.by,
            value,
            name: (names.min_by_key(|&(_, count)| Reverse(count))).map(|(name, _)| name.clone()),
            tgid,
            elapsed,
            samples: Vec::new(),
            arcs: Vec::new(),
        }
    }
}

pub(crate) fn label_in(by: By, labels: &Labels) -> Option<&str> {
    match by {
        By::Thread => labels.get(LabelKey::Thread),
        By::Cgroup => labels.get(LabelKey::Cgroup),
        _ => labels.get(profile::LabelKey::State),
    }
}

fn id(by: By, context: Context) -> Option<Key<'static>> {
    let tgid = context.tgid.filter(|_| by == By::Tid);
    Some(Key::Id(by.id_in(context)?, tgid))
}

/// A thread goes by its own names if those were recorded, and otherwise by its programs, as a
/// process does.
fn names_of_ids<'a>(profile: &Profile, by: By) -> HashMap<Key<'a>, BTreeMap<String, u64>> {
    let mut names = HashMap::<_, BTreeMap<_, u64>>::default();
    let add = |names: &mut HashMap<_, BTreeMap<String, u64>>, key, name: &str, count: u64| {
        let names = names.entry(key).or_default();
        match names.get_mut(name) {
            Some(sum) => *sum = sum.saturating_add(count),
            None => drop(names.insert(name.to_owned(), count)),
        }
    };
    if matches!(by, By::Tgid | By::Tid) {
        for sample in profile.samples() {
            let program = shown(&profile.image(sample.context.app).path, false).to_string_lossy();
            if let Some(key) = id(by, sample.context) {
                add(&mut names, key, &program, sample.count);
            }
        }
    }
    let mut own = HashMap::default();
    for cell in profile.cells().take_while(|_| by == By::Tid) {
        let name = profile.labels(cell.stamp.labels).get(LabelKey::Thread);
        if let Some((key, name)) = id(by, cell.sample.context).zip(name) {
            add(&mut own, key, name, cell.sample.count);
        }
    }
    names.extend(own);
    names
}
