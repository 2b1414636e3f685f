//! One side's selected samples, divided by run and by group.

use std::collections::BTreeMap;

use profile::{Cell, Run, Sample, Slice, State};

use super::ChangesError;
use crate::breakdown::label_in;
use crate::{By, HashMap, SampleSelection, SelectedSample, is_wall_clock, seconds, shown};

/// A waiting thread is taken to wait on into the next slice if it fills so much of one.
const FILLED: f64 = 0.95;

/// What a group's samples have in common: a number to order intervals by, and its value.
pub(super) type GroupKey = (u64, String);

/// The samples of all runs, or of one group in them.
#[derive(Default)]
pub(super) struct RunSamples {
    /// The samples of each run. If the runs cannot be told apart there is one list for all.
    pub by_run: Vec<Vec<SelectedSample>>,
    /// The same stacks for all runs, each with the variance of its count in place of that.
    pub variances: Vec<SelectedSample>,
}

pub(super) struct SideRuns<'a> {
    pub selection: &'a SampleSelection,
    pub runs: Vec<&'a Run>,
    pub are_apart: bool,
}

impl<'a> SideRuns<'a> {
    /// Fails if a run did not do all of its work.
    pub fn new(selection: &'a SampleSelection, side: usize) -> Result<Self, ChangesError> {
        let (profile, window) = (&selection.profile, selection.narrowed.window.as_ref());
        let mut runs = Vec::from_iter(&profile.runs);
        runs.retain(|run| {
            window.is_none_or(|w| w.overlap(run.started..run.ended.saturating_add(1)) > 0)
        });
        let are_apart = !profile.lacks_times();
        // A run that was appended with other events did not measure this one.
        if are_apart && profile.events().len() > 1 {
            let name = &selection.columns[0].event.name;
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
            runs,
            are_apart,
        })
    }

    pub fn count(&self) -> usize {
        self.runs.len().max(1)
    }

    pub fn whole(&self) -> RunSamples {
        if self.are_apart {
            return self.divide(|_| Some(())).remove(&()).unwrap_or_default();
        }
        RunSamples {
            by_run: vec![self.selection.samples.clone()],
            variances: self.selection.samples.clone(),
        }
    }

    /// Ids are new in every run, so their groups go by names. Intervals, of `width`, count from the
    /// start of each run.
    pub fn groups(&self, by: By, width: u64) -> BTreeMap<GroupKey, RunSamples> {
        let profile = &self.selection.profile;
        let start = (self.selection.narrowed.window.as_ref()).map_or(0, |w| w.covered.start);
        self.divide(|cell| {
            let (context, labels) = (cell.sample.context, profile.labels(cell.stamp.labels));
            let program = || shown(&profile.image(context.app).path, false).to_string_lossy();
            Some(match by {
                By::Time => {
                    let slice = profile.slice(cell.stamp.slice)?;
                    let middle = slice.origin + slice.start + slice.width / 2;
                    let from = middle.saturating_sub(slice.origin.max(start)) / width * width;
                    (from, seconds(from))
                }
                By::Cpu => (context.cpu?.into(), context.cpu?.to_string()),
                By::Tgid => (0, program().into_owned()),
                By::Tid => (
                    0,
                    label_in(By::Thread, labels)
                        .map_or_else(program, Into::into)
                        .into_owned(),
                ),
                _ => (0, label_in(by, labels)?.to_owned()),
            })
        })
    }

    fn divide<K: Ord>(&self, key_of: impl Fn(&Cell) -> Option<K>) -> BTreeMap<K, RunSamples> {
        let profile = &self.selection.profile;
        let numbers = HashMap::from_iter(self.runs.iter().map(|run| run.started).zip(0..));
        let mut groups = BTreeMap::<K, (RunSamples, Vec<Cell>)>::new();
        for cell in profile.cells() {
            let run = (profile.slice(cell.stamp.slice)).and_then(|s| numbers.get(&s.origin));
            let selected = self.selection.select_sample(cell.sample);
            let Some((selected, key)) = selected.and_then(|s| Some((s, key_of(&cell)?))) else {
                continue;
            };
            let (samples, waits) = groups.entry(key).or_default();
            samples.by_run.resize(self.count(), Vec::new());
            samples.by_run[run.copied().unwrap_or(0)].push(selected);
            match profile.labels(cell.stamp.labels).state() {
                None | Some(State::Running) => samples.variances.push(selected),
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
    fn squared_waits(&self, mut cells: Vec<Cell>) -> Vec<SelectedSample> {
        let profile = &self.selection.profile;
        let place = |cell: &Cell| (cell.sample.context, cell.sample.stack, cell.stamp.labels);
        let slice = |cell: &Cell| profile.slice(cell.stamp.slice);
        cells.sort_by_key(|cell| (place(cell), slice(cell)));
        let fills = |cell: &Cell, slice: Slice| {
            let period = profile.event(cell.sample.context.event).count;
            (cell.sample.count + 1) as f64 * period as f64 >= FILLED * slice.width as f64
        };
        let goes_on = |a: &Cell, b: &Cell| {
            place(a) == place(b)
                && slice(a).zip(slice(b)).is_some_and(|(first, next)| {
                    let touches = first.origin == next.origin && next.start <= first.end();
                    first == next || touches && (fills(a, first) || fills(b, next))
                })
        };
        let waits = cells.chunk_by(goes_on).filter_map(|wait| {
            let counts = wait.iter().map(|cell| cell.sample.count);
            self.selection.select_sample(Sample {
                count: counts.fold(0, u64::saturating_add).saturating_pow(2),
                ..wait[0].sample
            })
        });
        waits.collect()
    }

    /// How many counts one real sample stands for, as after an import with varying periods.
    pub fn counts_per_sample(&self) -> f64 {
        let profile = &self.selection.profile;
        let attributed = (profile.books.received).saturating_sub(profile.books.unplaced_total());
        match attributed == 0 || profile.events().any(|(_, event)| is_wall_clock(event)) {
            true => 1.0,
            false => (profile.total() as f64 / attributed as f64).max(1.0),
        }
    }
}
