//! One side's selected samples, divided by run and by group.

use std::collections::BTreeMap;

use profile::{Cell, LabelKey, Run, Slice, State, Waker};

use super::error::ChangesError;
use super::repeats::Repeats;
use crate::{
    Dimension, SampleSelection, SelectedCell, SelectedSample, Value, is_traced, is_wall_clock,
    shown,
};

/// A waiting thread is taken to wait on into the next slice if it fills so much of one.
const FILLED: f64 = 0.95;

/// The samples of all runs, or of one group in them.
#[derive(Default)]
pub(super) struct RunSamples {
    /// The samples of each run that has any. If the runs cannot be told apart there is one list for all.
    pub by_run: BTreeMap<usize, Vec<SelectedSample>>,
    /// The samples of all runs, in each of which `count` is the variance of its count.
    pub variances: Vec<SelectedSample>,
}

pub(super) struct SideRuns<'a> {
    pub selection: &'a SampleSelection,
    pub runs: Vec<&'a Run>,
    pub repeats: Repeats,
    pub are_apart: bool,
}

impl<'a> SideRuns<'a> {
    /// Fails if a run did not do all of its work. `joins` adds up the runs that are pieces of one.
    pub fn new(
        selection: &'a SampleSelection,
        side: usize,
        joins: bool,
    ) -> Result<Self, ChangesError> {
        let (profile, window) = (&selection.profile, selection.scope.window.as_ref());
        let mut runs = Vec::from_iter(&profile.runs);
        runs.retain(|run| {
            window.is_none_or(|w| w.overlap(run.started..run.ended.saturating_add(1)) > 0)
        });
        let are_apart = !profile.lacks_times();
        // A run that was appended with other events did not measure this one. A run that merely made
        // none of the chosen calls did.
        let event = &selection.columns[0].event;
        let may_be_absent = profile.events().filter(|(_, e)| !is_traced(e)).count() > 1
            || is_traced(event) && selection.scope.label_words.is_empty();
        if are_apart && may_be_absent {
            let name = &event.name;
            let cells =
                (profile.cells()).filter(|c| profile.event(c.sample.context.event).name == *name);
            let slices = cells.filter_map(|cell| profile.slice(cell.stamp.slice));
            let origins = crate::HashSet::from_iter(slices.map(|slice| slice.origin));
            runs.retain(|run| origins.contains(&run.started));
        }
        // A range of time is a part of a run, whatever became of the rest.
        for (index, run) in runs.iter().enumerate().filter(|_| window.is_none()) {
            let cause = match &run.failure {
                Some(how) => format!("its command {how}"),
                None if run.finished => continue,
                None => "it was cut short, or is still being recorded".to_owned(),
            };
            let run = index + 1;
            return Err(ChangesError::FailedRun { side, run, cause });
        }
        Ok(Self {
            selection,
            repeats: Repeats::new(&runs, window, joins),
            runs,
            are_apart,
        })
    }

    pub fn count(&self) -> usize {
        self.repeats.starts.len().max(1)
    }

    pub fn whole(&self) -> RunSamples {
        if self.are_apart {
            return self.divide(|_| Some(())).remove(&()).unwrap_or_default();
        }
        RunSamples {
            by_run: [(0, self.selection.samples.clone())].into(),
            variances: self.selection.samples.clone(),
        }
    }

    /// Ids are new in every run, so their groups go by names. Intervals, of `width`, count from the
    /// start of each run.
    pub fn groups(&self, by: Dimension, width: u64) -> BTreeMap<Value, RunSamples> {
        let profile = &self.selection.profile;
        self.divide(|cell| {
            let value = |dimension: Dimension| dimension.value_at(profile, cell.into());
            let program = || {
                let name = shown(&profile.image(cell.sample.context.app).path, false);
                Value::from(&*name.to_string_lossy())
            };
            match by {
                Dimension::Time => {
                    let slice = profile.slice(cell.stamp.slice)?;
                    let middle = slice.start + slice.width / 2;
                    let from = self.repeats.elapsed(slice.origin, middle) / width * width;
                    Some((from..from.saturating_add(width)).into())
                }
                Dimension::Process | Dimension::Label(LabelKey::Pid) => Some(program()),
                Dimension::Label(LabelKey::Waker) => {
                    match profile.labels(cell.stamp.labels).waker() {
                        Some(Waker::Thread { name, function, .. }) => {
                            let place = function
                                .map_or(String::new(), |function| format!(" in {function}"));
                            Some(format!("{name}{place}").as_str().into())
                        }
                        _ => value(by),
                    }
                }
                Dimension::ThreadId => {
                    Some(value(Dimension::Label(LabelKey::Thread)).unwrap_or_else(program))
                }
                _ => value(by),
            }
        })
    }

    fn divide<K: Ord>(&self, key_of: impl Fn(&Cell) -> Option<K>) -> BTreeMap<K, RunSamples> {
        let profile = &self.selection.profile;
        let mut groups = BTreeMap::<K, (RunSamples, Vec<SelectedCell>)>::new();
        for cell @ SelectedCell { sample, stored } in self.selection.cells() {
            let Some(key) = key_of(&stored) else { continue };
            let slice = profile.slice(stored.stamp.slice);
            let run = slice.map_or(0, |slice| self.repeats.index(slice.origin));
            let (samples, waits) = groups.entry(key).or_default();
            samples.by_run.entry(run).or_default().push(sample);
            match profile.labels(stored.stamp.labels).state() {
                None | Some(State::Running) => samples.variances.push(sample),
                Some(_) => waits.push(cell),
            }
        }
        let groups = groups.into_iter().map(|(key, (mut samples, waits))| {
            samples.variances.extend(self.squared_waits(waits));
            (key, samples)
        });
        groups.collect()
    }

    /// A wait is one observation however many counts it has. Its variance is their square.
    fn squared_waits(&self, mut cells: Vec<SelectedCell>) -> Vec<SelectedSample> {
        let profile = &self.selection.profile;
        let waiter = |cell: &Cell| (cell.sample.context, cell.sample.stack, cell.stamp.labels);
        let slice = |cell: &Cell| profile.slice(cell.stamp.slice);
        cells.sort_by_key(|cell| (waiter(&cell.stored), slice(&cell.stored)));
        let fills = |cell: &Cell, slice: Slice| {
            let period = profile.event(cell.sample.context.event).count;
            (cell.sample.count + 1) as f64 * period as f64 >= FILLED * slice.width as f64
        };
        let goes_on = |a: &Cell, b: &Cell| {
            waiter(a) == waiter(b)
                && slice(a).zip(slice(b)).is_some_and(|(first, next)| {
                    let repeats = &self.repeats;
                    let touches = repeats.index(first.origin) == repeats.index(next.origin)
                        && repeats.elapsed(next.origin, next.start)
                            <= repeats.elapsed(first.origin, first.end());
                    first == next || touches && (fills(a, first) || fills(b, next))
                })
        };
        let waits = cells
            .chunk_by(|a, b| goes_on(&a.stored, &b.stored))
            .map(|wait| {
                let counts = wait.iter().map(|cell| cell.sample.count);
                SelectedSample {
                    count: counts.fold(0, u64::saturating_add).saturating_pow(2),
                    ..wait[0].sample
                }
            });
        waits.collect()
    }

    /// How many counts one real sample stands for, as after an import with varying periods.
    pub fn counts_per_sample(&self) -> f64 {
        let profile = &self.selection.profile;
        let attributed = (profile.books.received).saturating_sub(profile.books.unplaced_total());
        let is_measured = is_traced(&self.selection.columns[0].event)
            || profile.events().any(|(_, event)| is_wall_clock(event));
        if attributed == 0 || is_measured {
            return 1.0;
        }
        let sampled = (profile.samples()).filter(|s| !is_traced(profile.event(s.context.event)));
        (sampled.map(|sample| sample.count as f64).sum::<f64>() / attributed as f64).max(1.0)
    }
}
