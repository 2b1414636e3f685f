//! One amount in each run of one side, with its mean and its variance.

use super::run_amounts::RunAmounts;

/// One amount on one side.
#[derive(Clone, Debug, Default)]
pub(super) struct Observed {
    pub runs: RunAmounts,
    /// The variance of one run's amount that sampling alone causes.
    pub sampling_variance: f64,
    /// The amount of one count. Runs that agree to the count may still differ by less.
    pub step: f64,
}

impl Observed {
    pub fn mean(&self) -> f64 {
        self.runs.mean()
    }

    /// Adds other amounts of the same runs.
    pub fn plus<'a>(self, others: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let parts = others.clone().flat_map(|other| other.runs.parts());
        Self {
            runs: RunAmounts::new(self.runs.len(), self.runs.parts().chain(parts)),
            sampling_variance: others.fold(self.sampling_variance, |sum, other| {
                sum + other.sampling_variance
            }),
            step: self.step,
        }
    }

    pub fn rounding_variance(&self) -> f64 {
        (self.step * self.step).min(self.sampling_variance)
    }

    /// The variance of one run, as far as this side alone shows it.
    pub fn variance(&self) -> f64 {
        match self.runs.len() {
            0 | 1 => self.sampling_variance,
            _ => self.runs.variance().max(self.rounding_variance()),
        }
    }
}
