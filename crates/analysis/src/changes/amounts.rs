//! The amount of each function in each run of one side.

use std::collections::BTreeMap;

use super::observed::Observed;
use super::run_amounts::RunAmounts;
use super::runs::{RunSamples, SideRuns};
use crate::view::StackWalk;
use crate::{HashMap, NamedCode, Pairing, SelectedSample};

/// A function by its index in the [`Pairing`], or `None` for the total.
pub(super) type Subject = Option<usize>;

pub(super) struct Measurer<'a> {
    pub code: &'a NamedCode<'a>,
    pub runs: SideRuns<'a>,
    side: usize,
    pairing: &'a Pairing<'a>,
    /// The walk that adds callees to amounts, if they are included.
    walk: Option<StackWalk<'a>>,
    counts_per_sample: f64,
    /// Each sampling count, with a column that has it. There can be a column for each of thousands of
    /// threads, but there are few counts.
    periods: BTreeMap<u64, usize>,
}

impl<'a> Measurer<'a> {
    pub fn new(pairing: &'a Pairing<'a>, side: usize, runs: SideRuns<'a>, inclusive: bool) -> Self {
        let code = pairing.codes[side];
        let columns = code.selection.columns.iter().zip(0..);
        Self {
            code,
            counts_per_sample: runs.counts_per_sample(),
            periods: columns
                .map(|(column, index)| (column.event.count, index))
                .collect(),
            runs,
            side,
            pairing,
            walk: inclusive.then(|| StackWalk::new(code)),
        }
    }

    /// The amount of one count in `column`. Old timer sessions do not tell it.
    pub fn step(&self, column: usize) -> f64 {
        self.code.selection.columns[column].event.count.max(1) as f64
    }

    /// The functions of a sample's stack, innermost first.
    pub fn functions(&self, sample: &SelectedSample) -> impl Iterator<Item = usize> {
        let stacks = &self.code.selection.profile.stacks;
        let outwards = |&stack: &_| stacks.split(stack).map(|(callers, _)| callers);
        std::iter::successors(Some(sample.stack), outwards)
            .flat_map(|stack| self.code.functions_on(stack).iter().rev())
            .map(|&function| self.pairing.index(self.side, function))
    }

    /// Callees count only `with_callees`, and if the comparison includes them.
    pub fn measure(&self, samples: &RunSamples, with_callees: bool) -> HashMap<Subject, Observed> {
        let walk = self.walk.as_ref().filter(|_| with_callees);
        let mut all = HashMap::<Subject, Observed>::default();
        // Runs that cannot be told apart are one observation of their mean.
        let pooled = if self.runs.are_apart {
            1.0
        } else {
            self.runs.count() as f64
        };
        for (&run, of_run) in &samples.by_run {
            for (subject, amount) in self.sums(of_run, walk, |step| step) {
                let observed = all.entry(subject).or_insert_with(|| self.nothing());
                observed.runs.push(run, amount / pooled);
            }
        }
        // Each sample is drawn from `step` events, so at a count of 1 none is left to chance.
        let scale = self.counts_per_sample / self.runs.count() as f64 / pooled;
        for (subject, variance) in self.sums(&samples.variances, walk, |step| step * (step - 1.0)) {
            let observed = all.entry(subject).or_insert_with(|| self.nothing());
            observed.sampling_variance = variance * scale;
        }
        // Without a known count, there is still the chance of each sample.
        if self.code.selection.columns[0].event.count == 0 {
            (all.values_mut()).for_each(|all| all.sampling_variance = all.mean() / pooled);
        }
        all
    }

    /// What was observed of a function that has no samples.
    pub fn nothing(&self) -> Observed {
        let runs = if self.runs.are_apart {
            self.runs.count()
        } else {
            1
        };
        Observed {
            runs: RunAmounts::new(runs, []),
            sampling_variance: 0.0,
            step: self.step(0),
        }
    }

    /// The counts of each subject, each times what `weight` makes of its step.
    fn sums(
        &self,
        samples: &[SelectedSample],
        walk: Option<&StackWalk>,
        weight: fn(f64) -> f64,
    ) -> HashMap<Subject, f64> {
        let mut sums = HashMap::<Subject, f64>::default();
        let is_selected = |function: usize| self.pairing.functions[function].is_selected;
        let columns = &self.code.selection.columns;
        for (&period, &column) in &self.periods {
            let weight = weight(self.step(column));
            let mut add =
                |subject, count: u64| *sums.entry(subject).or_default() += count as f64 * weight;
            let samples = || {
                samples
                    .iter()
                    .filter(|sample| columns[sample.column].event.count == period)
            };
            for sample in samples() {
                let function = self.functions(sample).next().filter(|&f| is_selected(f));
                if function.is_some() || walk.is_some() {
                    add(None, sample.count);
                }
                if function.is_some() && walk.is_none() {
                    add(function, sample.count);
                }
            }
            let key = |id, _| Some(self.pairing.index(self.side, id)).filter(|&f| is_selected(f));
            for (function, counts) in walk.iter().flat_map(|w| w.counts(samples(), key)) {
                add(Some(function), counts.total);
            }
        }
        sums
    }
}
