//! Measures both sides, and judges the total and each function that matters.

use std::collections::BTreeSet;
use std::path::PathBuf;

use profile::{Event, Notice, Slice};

use super::amounts::{Measurer, Subject};
use super::error::ChangesError;
use super::estimate::{Estimate, Verdict};
use super::moves::ImageAmounts;
use super::observed::Observed;
use super::paths;
use super::paths::CallPath;
use super::repeats::has_pieces;
use super::runs::{RunSamples, SideRuns};
use super::turns::Turns;
use crate::notices::unlike_sides;
use crate::{CallerInfo, Dimension, HashMap, Pairing, SampleSelection, event_title};

/// The chance that the total's interval misses the true change, however many functions there are.
const TOTALS_RISK: f64 = 0.04;
/// The chance that any other interval misses. They share it by the size of their amounts.
const OTHERS_RISK: f64 = 0.01;
/// `--by=time` divides the longest run into about so many intervals.
const INTERVALS: u64 = 10;
/// A call path is sought for so many of the largest changes.
const MOST_PATHS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct ChangeOptions {
    /// Whether a function's amount includes that of its callees.
    pub inclusive: bool,
    pub by: Option<Dimension>,
    /// The percentage of either side from which a function is judged.
    pub threshold: f64,
}

impl Default for ChangeOptions {
    fn default() -> Self {
        Self {
            inclusive: false,
            by: None,
            threshold: 1.0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct FunctionChange {
    pub name: String,
    pub image: PathBuf,
    pub estimate: Estimate,
    /// For a clear change in profiles with stacks, the path that explains most of it.
    pub path: Option<CallPath>,
    /// The function's index in the [`Pairing`].
    pub pair: usize,
}

/// The changes in all samples, or in one group's.
#[derive(Clone, Debug)]
pub struct ChangeTable {
    pub total: Estimate,
    /// The functions that were judged, the largest change first.
    pub functions: Vec<FunctionChange>,
}

#[derive(Clone, Debug)]
pub struct Changes {
    pub event: Event,
    /// The number of runs of each side.
    pub runs: [usize; 2],
    /// For each side, whether its noise is known from the spread between its runs.
    pub has_spread: [bool; 2],
    /// Whether the sides took turns, and are compared turn by turn.
    pub is_paired: bool,
    pub options: ChangeOptions,
    pub whole: ChangeTable,
    /// With `--by`, the groups that were judged, each with its value.
    pub groups: Vec<(String, ChangeTable)>,
    /// The ways in which the sides are not alike, beside the change that is sought.
    pub warnings: Vec<Notice>,
    /// For each function of `whole`, its least growth that cannot have moved from other functions.
    least_new_costs: Vec<f64>,
}

/// One table's samples, and what is to be judged of them. The total comes first.
struct Measured {
    samples: [RunSamples; 2],
    subjects: Vec<(Subject, [Observed; 2])>,
}

impl Changes {
    /// The sides must have been named with [`Reach::Stacks`](crate::Reach::Stacks).
    pub fn new(pairing: &Pairing, options: ChangeOptions) -> Result<Self, ChangesError> {
        let selections = pairing.codes.map(|code| code.selection);
        let event = common_event(selections)?;
        let joins = selections.into_iter().any(has_pieces);
        let measurer = |side: usize| {
            let runs = SideRuns::new(selections[side], side, joins)?;
            if options.by.is_some() && !runs.are_apart {
                return Err(ChangesError::NoTimeline(side));
            }
            Ok(Measurer::new(pairing, side, runs, options.inclusive))
        };
        let sides = [measurer(0)?, measurer(1)?];

        let mut whole = measure(&sides, sides.each_ref().map(|side| side.runs.whole()));
        let totals = whole.subjects[0].1.each_ref().map(Observed::mean);
        if let Some(side) = totals.iter().position(|&total| total == 0.0) {
            return Err(ChangesError::NoSamples(side));
        }
        let mut groups = (options.by).map_or(Vec::new(), |by| measure_groups(&sides, by));
        let matters = |observed: &[Observed; 2]| {
            (0..2).any(|side| observed[side].mean() >= totals[side] * options.threshold / 100.0)
        };
        groups.retain(|(_, group)| matters(&group.subjects[0].1));
        let mut judged_size = -size(&whole.subjects[0].1);
        for table in groups
            .iter_mut()
            .map(|(_, group)| group)
            .chain([&mut whole])
        {
            (table.subjects).retain(|(subject, observed)| subject.is_none() || matters(observed));
            judged_size += (table.subjects.iter().map(|(_, seen)| size(seen))).sum::<f64>();
        }

        let has_stacks = selections
            .iter()
            .all(|s| s.stacks() == CallerInfo::Recorded);
        let are_apart = sides.iter().all(|side| side.runs.are_apart);
        let starts = sides
            .each_ref()
            .map(|side| side.runs.repeats.starts.clone());
        let judge = Judge {
            sides: &sides,
            pairing,
            turns: Turns::of(starts).filter(|_| are_apart),
            judged_size,
            has_stacks,
            options,
        };
        let groups = groups.into_iter().map(|(value, group)| {
            let total = judge.estimate(&group.subjects[0].1);
            (value, judge.table(&group, total))
        });
        let mut groups = Vec::from_iter(groups);
        let total = Estimate::new(
            &whole.subjects[0].1,
            judge.turns.as_ref(),
            TOTALS_RISK,
            true,
        );
        let images = ImageAmounts::new(pairing, &sides, &whole.samples);
        let whole = judge.table(&whole, total);
        let mut of_images = HashMap::default();
        let least_new_costs = whole.functions.iter().map(|function| {
            let net = (of_images.entry(&function.image))
                .or_insert_with(|| judge.estimate(&images.with_sources(&function.image)));
            function.estimate.low.min(net.low.max(total.low))
        });
        if !options.by.is_some_and(Dimension::has_own_order) {
            groups.sort_by(|(_, a), (_, b)| by_size(&a.total, &b.total));
        }
        Ok(Self {
            event,
            runs: sides.each_ref().map(|side| side.runs.count()),
            has_spread: (sides.each_ref()).map(|side| side.nothing().runs.len() > 1),
            options,
            is_paired: judge.turns.is_some(),
            least_new_costs: least_new_costs.collect(),
            whole,
            groups,
            warnings: unlike_sides(
                sides
                    .each_ref()
                    .map(|side| (side.code.selection, &side.runs.runs[..])),
            ),
        })
    }

    /// The total and the functions that surely grew by more than `percent` of the earlier total, each
    /// with its name and its least growth. Cost that may only have moved between functions is no growth.
    pub fn above(&self, percent: f64) -> impl Iterator<Item = (&str, f64)> {
        let limit = self.whole.total.before * percent / 100.0;
        let growths = std::iter::once(&self.whole.total.low).chain(&self.least_new_costs);
        let names = self.estimates().map(|(name, _)| name);
        (names.zip(growths.copied())).filter(move |&(_, least)| least > limit)
    }

    /// The estimates of the total and of each function, by name.
    pub fn estimates(&self) -> impl Iterator<Item = (&str, &Estimate)> {
        let functions = (self.whole.functions.iter()).map(|f| (f.name.as_str(), &f.estimate));
        [("the total", &self.whole.total)]
            .into_iter()
            .chain(functions)
    }
}

fn common_event(selections: [&SampleSelection; 2]) -> Result<Event, ChangesError> {
    // Amounts of one event add up whatever its count is, unless that is unknown.
    let kind = |event: &Event| (event.name.clone(), event.unit_mask, event.count == 0);
    let events = selections.map(|selection| selection.columns.events());
    for (side, events) in events.iter().enumerate() {
        if events.iter().any(|event| kind(event) != kind(events[0])) {
            let titles = Vec::from_iter(events.iter().map(|event| event_title(event))).join(", ");
            return Err(ChangesError::SeveralEvents { side, titles });
        }
    }
    match events.map(|events| events.first().copied()) {
        [Some(before), Some(after)] if kind(before) == kind(after) => Ok(after.clone()),
        [Some(a), Some(b)] => Err(ChangesError::DifferentEvents(
            event_title(a),
            event_title(b),
        )),
        [before, _] => Err(ChangesError::NoSamples(before.is_some().into())),
    }
}

fn measure(sides: &[Measurer; 2], samples: [RunSamples; 2]) -> Measured {
    let mut observed = [0, 1].map(|side| sides[side].measure(&samples[side], true));
    let subjects = observed.iter().flat_map(|side| side.keys().copied());
    let subjects = BTreeSet::from_iter(subjects.chain([None])).into_iter();
    let subjects = subjects.map(|subject| {
        let take = |side: usize| {
            observed[side]
                .remove(&subject)
                .unwrap_or_else(|| sides[side].nothing())
        };
        (subject, [0, 1].map(take))
    });
    Measured {
        subjects: subjects.collect(),
        samples,
    }
}

fn measure_groups(sides: &[Measurer; 2], by: Dimension) -> Vec<(String, Measured)> {
    let slices = sides.iter().flat_map(|side| {
        let slices = side.code.selection.profile.slices().flatten();
        slices.map(|slice| {
            (
                slice.width,
                side.runs.repeats.elapsed(slice.origin, slice.end()),
            )
        })
    });
    let (widest, longest) = slices
        .fold((Slice::NARROWEST, 0), |(widest, longest), (width, end)| {
            (width.max(widest), end.max(longest))
        });
    let width = (longest / INTERVALS).max(1).next_multiple_of(widest);
    let mut groups = sides.each_ref().map(|side| side.runs.groups(by, width));
    let keys = BTreeSet::from_iter(groups.iter().flat_map(|side| side.keys().cloned()));
    let measured = keys.into_iter().map(|key| {
        let samples = [0, 1].map(|side| groups[side].remove(&key).unwrap_or_default());
        (key.to_string(), measure(sides, samples))
    });
    measured.collect()
}

/// What all estimates of a comparison have in common.
struct Judge<'a> {
    sides: &'a [Measurer<'a>; 2],
    pairing: &'a Pairing<'a>,
    turns: Option<Turns>,
    /// The sum of the sizes of all that is judged, but for the total.
    judged_size: f64,
    has_stacks: bool,
    options: ChangeOptions,
}

fn size(observed: &[Observed; 2]) -> f64 {
    observed.iter().map(Observed::mean).sum()
}

impl Judge<'_> {
    fn estimate(&self, observed: &[Observed; 2]) -> Estimate {
        // A function without samples is judged at a threshold of 0, and needs some share too.
        let share = size(observed) / self.judged_size.max(1.0);
        let risk = OTHERS_RISK * share.clamp(1e-6, 1.0);
        Estimate::new(observed, self.turns.as_ref(), risk, false)
    }

    fn table(&self, measured: &Measured, total: Estimate) -> ChangeTable {
        let Self {
            sides,
            pairing,
            has_stacks,
            options,
            ..
        } = *self;
        let estimates = measured.subjects.iter();
        let estimates = estimates.filter_map(|(f, seen)| Some(((*f)?, self.estimate(seen))));
        let mut estimates = Vec::from_iter(estimates);
        estimates.sort_by(|(_, a), (_, b)| by_size(a, b));
        let name = |function: usize| pairing.functions[function].name().into_owned();
        let functions = estimates
            .into_iter()
            .enumerate()
            .map(|(rank, (function, estimate))| {
                let is_explained =
                    has_stacks && rank < MOST_PATHS && estimate.verdict() != Verdict::Unclear;
                let sides = [0, 1].map(|side| (&sides[side], &measured.samples[side]));
                let explain =
                    || paths::explain(sides, function, estimate.change(), options.inclusive);
                FunctionChange {
                    name: name(function),
                    pair: function,
                    image: pairing.functions[function].image.to_owned(),
                    estimate,
                    path: is_explained
                        .then(explain)
                        .flatten()
                        .map(|(path, share)| CallPath {
                            functions: path.into_iter().map(name).collect(),
                            share,
                        }),
                }
            });
        ChangeTable {
            total,
            functions: functions.collect(),
        }
    }
}

fn by_size(a: &Estimate, b: &Estimate) -> std::cmp::Ordering {
    b.change().abs().total_cmp(&a.change().abs())
}
