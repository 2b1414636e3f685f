//! How much an amount changed, and how sure that is.
//!
//! Each side is the mean of its runs. The interval is Welch's, from the spread between the runs. A
//! single run has no spread, and is given its sampling error or the other side's spread.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The chance that any interval of a comparison misses the true change.
const RISK: f64 = 0.05;
/// More runs a side than this are not worth suggesting.
const MOST_RUNS: usize = 200;

/// One amount on one side.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    /// The amount in each run.
    pub runs: Vec<f64>,
    /// The variance of one run's amount that sampling alone causes.
    pub sampling_variance: f64,
    /// The amount of one count. Runs that agree to the count may still differ by less.
    pub step: f64,
}

/// The variance of one run's amount, and the degrees of freedom with which it is known.
#[derive(Clone, Copy)]
struct Variance {
    value: f64,
    freedom: f64,
}

impl Observed {
    pub fn mean(&self) -> f64 {
        self.runs.iter().sum::<f64>() / self.runs.len().max(1) as f64
    }

    /// The variance between runs, if there are several.
    fn spread(&self) -> Option<Variance> {
        let (mean, freedom) = (self.mean(), self.runs.len().checked_sub(1)? as f64);
        let squares: f64 = self.runs.iter().map(|run| (run - mean).powi(2)).sum();
        let rounding = (self.step * self.step).min(self.sampling_variance);
        (freedom > 0.0).then(|| Variance {
            value: (squares / freedom).max(rounding),
            freedom,
        })
    }

    /// The spread or, for a single run, the larger of its sampling error and the other side's spread.
    fn variance(&self, other: &Self) -> Variance {
        let borrowed = || {
            let spread = other.spread().filter(|_| other.mean() > 0.0)?;
            let value = spread.value * (self.mean() / other.mean()).powi(2);
            (value > self.sampling_variance).then_some(Variance { value, ..spread })
        };
        let of_sampling = Variance {
            value: self.sampling_variance,
            freedom: f64::INFINITY,
        };
        self.spread().or_else(borrowed).unwrap_or(of_sampling)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Slower,
    Faster,
    /// The change is within the noise.
    Unclear,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Unclear => "unclear",
        }
    }
}

/// The change of one amount. All figures are in the event's unit, for one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub before: f64,
    pub after: f64,
    /// The least and the greatest change within the interval.
    pub low: f64,
    pub high: f64,
    /// Each side's variance of one run.
    variances: [f64; 2],
    /// The number of intervals that are to hold at once.
    judged: usize,
}

impl Estimate {
    pub(crate) fn new([before, after]: &[Observed; 2], judged: usize) -> Self {
        let sides = [(before, after), (after, before)];
        let sides = sides.map(|(side, other)| (side.variance(other), side.runs.len()));
        let (change, margin) = (after.mean() - before.mean(), margin(sides, judged));
        Self {
            before: before.mean(),
            after: after.mean(),
            low: change - margin,
            high: change + margin,
            variances: sides.map(|(variance, _)| variance.value),
            judged,
        }
    }

    pub fn change(&self) -> f64 {
        self.after - self.before
    }

    pub fn verdict(&self) -> Verdict {
        match (self.low > 0.0, self.high < 0.0) {
            (true, _) => Verdict::Slower,
            (_, true) => Verdict::Faster,
            _ => Verdict::Unclear,
        }
    }

    /// About how many runs a side would tell a change of this size from `mark`, if the runs stay
    /// as noisy. `None` if that is too many.
    pub fn runs_to_tell_from(&self, mark: f64) -> Option<usize> {
        (2..=MOST_RUNS).find(|&runs| {
            let freedom = (runs - 1) as f64;
            let sides = self
                .variances
                .map(|value| (Variance { value, freedom }, runs));
            margin(sides, self.judged) < (self.change() - mark).abs()
        })
    }
}

/// Half the width of the interval, from each side's variance and its number of runs. The risk is
/// divided among all `judged` intervals (Bonferroni).
fn margin(sides: [(Variance, usize); 2], judged: usize) -> f64 {
    let of_means = sides.map(|(of_run, runs)| Variance {
        value: of_run.value / runs.max(1) as f64,
        ..of_run
    });
    let variance: f64 = of_means.iter().map(|of_mean| of_mean.value).sum();
    if variance == 0.0 {
        return 0.0;
    }
    // Welch and Satterthwaite's degrees of freedom.
    let terms = of_means.map(|of_mean| (of_mean.value / variance).powi(2) / of_mean.freedom);
    let freedom = 1.0 / terms.iter().sum::<f64>();
    let level = 1.0 - RISK / 2.0 / judged.max(1) as f64;
    let quantile = match StudentsT::new(0.0, 1.0, freedom) {
        Ok(distribution) if freedom < 1000.0 => distribution.inverse_cdf(level),
        _ => Normal::standard().inverse_cdf(level),
    };
    quantile * variance.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(before: &[f64], after: &[f64], judged: usize) -> Estimate {
        let observed = |runs: &[f64]| Observed {
            runs: runs.to_vec(),
            sampling_variance: 100.0,
            step: 1.0,
        };
        Estimate::new(&[before, after].map(observed), judged)
    }

    #[test]
    fn the_interval_is_that_of_the_tables() {
        let (before, after) = ([98., 99., 100., 101., 102.], [108., 109., 110., 111., 112.]);
        // The standard error is 1, and t at 8 degrees of freedom is 2.306, or 3.355 for 99%.
        for (judged, t) in [(1, 2.306), (5, 3.355)] {
            let estimate = estimate(&before, &after, judged);
            assert!((estimate.high - 10.0 - t).abs() < 0.001, "{estimate:?}");
        }
        let single = estimate(&[100.0], &[110.0], 1);
        assert!((single.high - 10.0 - 1.96 * 200_f64.sqrt()).abs() < 0.01);
    }

    #[test]
    fn one_run_is_taken_to_be_as_noisy_as_the_other_sides() {
        let estimate = estimate(&[900.0, 1000.0, 1100.0], &[1300.0], 1);
        assert_eq!(estimate.verdict(), Verdict::Unclear);
        assert!((3..=5).contains(&estimate.runs_to_tell_from(0.0).unwrap()));
        assert_eq!(estimate.runs_to_tell_from(299.0), None);
    }
}
