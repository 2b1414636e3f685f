//! The selected samples of one event, as parts of threads' time that the rules fold.

use std::hash::Hash;
use std::ops::Range;

use profile::{Event, LabelKey, Labels, Run, Slice, StackId, State, Unit};

use super::tree::{CallTree, Node, NodeId};
use super::{Kind, TimeSpent};
use crate::{HashMap, IndexMap, IndexSet, NameId, NamedCode, SelectedSample, TimeWindow};

/// A cause is large from this share of the time in which threads worked or were held up in their work,
const LARGE_SHARE: f64 = 0.2;
/// if it also took this share of the recording's length, and these seconds.
const LEAST_SHARE_OF_LENGTH: f64 = 0.05;
const LEAST_SECONDS: f64 = 0.05;
/// The kernel reads these clocks from a device, or by a call to the hypervisor.
const SLOW_CLOCKS: [&str; 4] = ["hpet", "acpi_pm", "pit", "xen"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Activity {
    Running,
    Ready,
    /// Blocked, for a reason that is not known.
    Blocked,
    /// Blocked with nothing to do.
    Idle,
    /// Blocked within a piece of work, for what a finding of this kind is about.
    HeldUp(Kind),
}

/// Time that has one stack, one slice and one set of labels.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// In seconds, or in events if the samples are not of time.
    pub time: f64,
    pub stack: StackId,
    pub node: NodeId,
    /// An index into [`Ledger::actors`].
    pub actor: u32,
    /// An index into [`Ledger::slices`].
    pub slice: Option<u32>,
    /// An index into the ledger's labels.
    pub labels: u32,
    pub activity: Activity,
}

/// The threads of one process that have one name. A profile need not tell them apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Actor<'a> {
    pub app: NameId,
    pub pid: Option<&'a str>,
    pub thread: Option<&'a str>,
}

pub(super) struct Ledger<'a> {
    pub tree: CallTree<'a>,
    pub event: &'a Event,
    /// Whether the samples are of threads' time.
    pub is_time: bool,
    pub parts: Vec<Part>,
    pub actors: IndexSet<Actor<'a>>,
    /// The slices of each run in ascending order. None lies within another.
    pub slices: Vec<Slice>,
    /// The time of each slice, in nanoseconds since 1970.
    pub spans: Vec<Range<u64>>,
    pub window: TimeWindow,
    /// The seconds of recording that the selection covers.
    pub length: f64,
    pub spent: TimeSpent,
    /// The part of the blocked time that is known to lie within work.
    held_up: f64,
    pub slow_clock: Option<&'a str>,
    /// The profile's labels by their ids, and then those of a count that has none.
    labels: Vec<Labels>,
}

impl<'a> Ledger<'a> {
    pub fn new(code: &'a NamedCode<'a>) -> Self {
        let (selection, profile) = (code.selection, &code.selection.profile);
        let clocks = profile.runs.iter();
        let mut clocks = clocks.filter_map(|run| run.conditions.clock_source.as_deref());
        let slow_clock = clocks.find(|clock| SLOW_CLOCKS.contains(clock));
        let rank = |event: &&Event| (event.unit != Unit::WallTime, event.unit != Unit::CpuTime);
        let events = selection.columns.iter().map(|column| &column.event);
        let event = events.min_by_key(rank).expect("a selection has a column");
        let window = selection.scope.window.clone();
        let window = window.unwrap_or_else(|| TimeWindow::whole(&[profile]));
        let (slices, slice_of_id) = outermost(Vec::from_iter(profile.slices()));
        let mut ledger = Self {
            tree: CallTree::new(code, slow_clock.is_some()),
            event,
            is_time: matches!(event.unit, Unit::WallTime | Unit::CpuTime),
            parts: Vec::new(),
            actors: IndexSet::default(),
            spans: slices.iter().map(|&slice| profile.span_of(slice)).collect(),
            slices,
            length: (profile.runs.iter())
                .map(|run| in_seconds(window.overlap(run.started..run.ended)))
                .sum(),
            window,
            spent: TimeSpent::default(),
            held_up: 0.0,
            slow_clock,
            labels: (profile.all_labels().cloned().chain([Labels::default()])).collect(),
        };
        // A run includes the recorder's start and end, and a wall clock ticks whenever it samples.
        if ledger.is_wall_clock() && selection.scope.label_words.is_empty() {
            ledger.length = (0..ledger.slices.len()).map(|s| ledger.width(s)).sum();
        }
        ledger.add_parts(&slice_of_id);
        ledger
    }

    fn add_parts(&mut self, slice_of_id: &[Option<u32>]) {
        let code = self.tree.code;
        let (selection, profile) = (code.selection, &code.selection.profile);
        let unit = if self.is_time { 1e-9 } else { 1.0 };
        let weights = Vec::from_iter(selection.columns.iter().map(|column| {
            let event = &column.event;
            let is_same =
                (&event.name, event.unit_mask) == (&self.event.name, self.event.unit_mask);
            is_same.then_some(event.count.max(1) as f64 * unit)
        }));
        let all_labels = Vec::from_iter(profile.all_labels().map(Some).chain([None]));
        let activities = Vec::from_iter(self.labels.iter().map(|labels| match labels.state() {
            Some(State::Ready) => Activity::Ready,
            Some(State::Blocked) => Activity::Blocked,
            _ => Activity::Running,
        }));
        let mut actor_of = HashMap::default();
        let mut part = |sample: &SelectedSample, slice, labels: usize| {
            let weight = weights[sample.column]?;
            code.innermost(sample.stack).filter(|f| f.is_selected)?;
            let value = |key| all_labels[labels].and_then(|labels| labels.get(key));
            let actor = actor_of.entry((sample.app, labels)).or_insert_with(|| {
                let (pid, thread) = (value(LabelKey::Pid), value(LabelKey::Thread));
                let app = sample.app;
                self.actors.insert_full(Actor { app, pid, thread }).0 as u32
            });
            Some(Part {
                time: sample.count as f64 * weight,
                stack: sample.stack,
                node: self.tree.node_of(sample.stack),
                actor: *actor,
                slice,
                labels: labels as u32,
                activity: activities[labels],
            })
        };
        // Counts from OProfile and from early releases have no cells.
        let counts = selection.samples.iter().map(|s| u128::from(s.count));
        let mut undivided: u128 = counts.sum();
        self.parts.extend(selection.cells().filter_map(|cell| {
            undivided = undivided.saturating_sub(cell.sample.count.into());
            let stamp = cell.stored.stamp;
            let slice = slice_of_id[stamp.slice.index()];
            part(&cell.sample, slice, stamp.labels.index())
        }));
        if undivided > 0 && self.event.unit != Unit::WallTime {
            let whole = |sample| part(sample, None, all_labels.len() - 1);
            self.parts = selection.samples.iter().filter_map(whole).collect();
        }
    }

    /// Adds up the activities, once the waits have theirs.
    pub fn close(&mut self) {
        for part in &self.parts {
            let spent = &mut self.spent;
            match part.activity {
                Activity::Running => spent.running += part.time,
                Activity::Ready => spent.ready += part.time,
                Activity::Blocked => spent.blocked += part.time,
                Activity::HeldUp(_) => {
                    spent.blocked += part.time;
                    self.held_up += part.time;
                }
                Activity::Idle => {
                    spent.blocked += part.time;
                    spent.idle += part.time;
                }
            }
        }
    }

    pub fn is_wall_clock(&self) -> bool {
        self.event.unit == Unit::WallTime
    }

    pub fn runs(&self) -> &'a [Run] {
        &self.tree.code.selection.profile.runs
    }

    pub fn labels(&self, part: &Part) -> &Labels {
        &self.labels[part.labels as usize]
    }

    /// `value` of each part's labels, which is worked out once for each set of labels.
    pub fn by_labels<'l, 't, T: Copy + 't>(
        &'l self,
        value: impl Fn(&'l Labels) -> T,
    ) -> Box<dyn Fn(&Part) -> T + 't> {
        let values = Vec::from_iter(self.labels.iter().map(value));
        Box::new(move |part| values[part.labels as usize])
    }

    pub fn actor(&self, part: &Part) -> &Actor<'a> {
        &self.actors[part.actor as usize]
    }

    pub fn select(&self, is_wanted: impl Fn(&Part) -> bool) -> Vec<Part> {
        Vec::from_iter(self.parts.iter().copied().filter(is_wanted))
    }

    /// The seconds of the slice at `index`.
    pub fn width(&self, index: usize) -> f64 {
        in_seconds(self.spans[index].end - self.spans[index].start)
    }

    /// The time of `parts` in each slice.
    pub fn by_slice<'p>(&self, parts: impl IntoIterator<Item = &'p Part>) -> Vec<f64> {
        let mut sums = vec![0.0; self.slices.len()];
        for part in parts {
            part.slice
                .inspect(|&slice| sums[slice as usize] += part.time);
        }
        sums
    }

    /// For each node of the tree, the time of `parts` in it and in all that it calls.
    pub fn by_call<'p>(&self, parts: impl IntoIterator<Item = &'p Part>) -> Vec<f64> {
        let mut times = vec![0.0; self.tree.nodes.len()];
        (parts.into_iter()).for_each(|part| times[part.node as usize] += part.time);
        for (node, Node { parent, .. }) in self.tree.nodes.iter().enumerate().skip(1).rev() {
            times[*parent as usize] += times[node];
        }
        times
    }

    /// Whether `time` would be noticed in a recording of this length.
    pub fn is_noticeable(&self, time: f64) -> bool {
        !self.is_time || time >= LEAST_SECONDS.max(LEAST_SHARE_OF_LENGTH * self.length_at_work())
    }

    /// The recording's length, less the part by which waits for a CPU stretched the work.
    fn length_at_work(&self) -> f64 {
        self.length * self.at_work() / (self.at_work() + self.spent.ready).max(f64::MIN_POSITIVE)
    }

    fn at_work(&self) -> f64 {
        self.spent.running + self.held_up
    }

    /// Whether a cause that took `time` matters in the whole. Waits for a CPU are left out of that
    /// whole, so that a crowded host hides no other cause.
    pub fn is_large(&self, time: f64) -> bool {
        self.is_noticeable(time) && time > 0.0 && time >= LARGE_SHARE * self.at_work()
    }
}

pub(super) fn in_seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

pub(super) fn total<'p>(parts: impl IntoIterator<Item = &'p Part>) -> f64 {
    parts.into_iter().fold(0.0, |sum, part| sum + part.time)
}

/// The time of `parts` by their keys, with the most first. A part without a key is left out.
pub(super) fn sum_by<'p, K: Hash + Eq>(
    parts: impl IntoIterator<Item = &'p Part>,
    mut key: impl FnMut(&'p Part) -> Option<K>,
) -> Vec<(K, f64)> {
    largest_first((parts.into_iter()).filter_map(|part| Some((key(part)?, part.time))))
}

/// The sum of the amounts of each key, with the most first.
pub(super) fn largest_first<K: Hash + Eq>(
    amounts: impl IntoIterator<Item = (K, f64)>,
) -> Vec<(K, f64)> {
    let mut sums = IndexMap::<K, f64>::default();
    for (key, amount) in amounts {
        *sums.entry(key).or_default() += amount;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums
}

/// The slices that lie in no other, and for each of `slices` the index of the one that holds it.
fn outermost(slices: Vec<Option<Slice>>) -> (Vec<Slice>, Vec<Option<u32>>) {
    let mut kept = Vec::from_iter(slices.iter().copied().flatten());
    kept.sort_unstable_by_key(|slice| (slice.origin, slice.start, u64::MAX - slice.width));
    kept.dedup_by(|inner, outer| inner.origin == outer.origin && inner.start < outer.end());
    let index = |slice: Slice| {
        let after = kept.partition_point(|k| (k.origin, k.start) <= (slice.origin, slice.start));
        after as u32 - 1
    };
    let indexes = slices.iter().map(|slice| slice.map(index)).collect();
    (kept, indexes)
}
