//! One amount in each run of one side, with its mean and its variance.

/// One amount on one side.
#[derive(Clone, Debug, Default)]
pub(super) struct Observed {
    /// The amount in each run.
    pub runs: Vec<f64>,
    /// The variance of one run's amount that sampling alone causes.
    pub sampling_variance: f64,
    /// The amount of one count. Runs that agree to the count may still differ by less.
    pub step: f64,
}

impl Observed {
    pub fn mean(&self) -> f64 {
        mean(&self.runs)
    }

    /// Adds another amount of the same runs.
    pub fn add(&mut self, other: &Self) {
        (self.runs.iter_mut().zip(&other.runs)).for_each(|(sum, more)| *sum += more);
        self.sampling_variance += other.sampling_variance;
    }

    pub fn rounding_variance(&self) -> f64 {
        (self.step * self.step).min(self.sampling_variance)
    }

    /// The variance of one run, as far as this side alone shows it.
    pub fn variance(&self) -> f64 {
        match self.runs.len() {
            0 | 1 => self.sampling_variance,
            _ => variance(&self.runs).max(self.rounding_variance()),
        }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub(super) fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    squares / (values.len() - 1) as f64
}
