//! How much an amount changed, and how sure that is.
//!
//! Runs that took turns are compared turn by turn, so that what slows both sides cancels out. Other
//! runs get Welch's interval, from the spread within each side.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::observed::Observed;
use super::run_amounts::RunAmounts;
use super::turns::Turns;

/// More runs a side than this are not worth suggesting.
const MOST_RUNS: usize = 200;
/// The chance with which the suggested number of runs settles a change.
const SETTLING_CHANCE: f64 = 0.8;
/// The standard deviation of a run's amount, as a share of it, if neither side shows its spread.
pub const ASSUMED_SPREAD: f64 = 0.1;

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

/// How uncertain a change is.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Noise {
    /// The variance of the change, and the degrees of freedom with which it is known.
    variance: f64,
    freedom: f64,
    /// The variance that the change would have with one run a side.
    variance_of_one: f64,
    /// The degrees of freedom that each further run a side would add.
    freedom_of_one: f64,
}

impl Noise {
    /// `growth` is the factor by which the later side is expected to follow the earlier one's drift.
    fn of_turns([before, after]: &[Observed; 2], growth: f64) -> Self {
        let expected = before
            .runs
            .parts()
            .map(|(turn, amount)| (turn, -growth * amount));
        let differences = RunAmounts::new(before.runs.len(), after.runs.parts().chain(expected));
        let rounding = before.rounding_variance() + after.rounding_variance();
        let (of_one, turns) = (differences.variance().max(rounding), differences.len());
        Self {
            variance: of_one / turns as f64,
            freedom: (turns - 1) as f64,
            variance_of_one: of_one,
            freedom_of_one: 1.0,
        }
    }

    fn of_sides(sides: &[Observed; 2]) -> Self {
        let mut sides = sides.each_ref();
        sides.sort_by_key(|side| side.runs.len());
        let [fewer, more] = sides;
        let runs = sides.map(|side| side.runs.len() as f64);
        let mut variances = sides.map(Observed::variance);
        let of_means = |variances: [f64; 2]| [0, 1].map(|side| variances[side] / runs[side]);
        let freedoms = runs.map(|runs| runs - 1.0);
        let freedom = if more.runs.len() == 1 {
            variances = sides.map(|side| side.variance() + (ASSUMED_SPREAD * side.mean()).powi(2));
            f64::INFINITY
        } else if fewer.runs.len() == more.runs.len() {
            joint_freedom(of_means(variances), freedoms)
        } else {
            // A few runs often agree by chance, so they count as no steadier than the other side's.
            // A borrowed variance brings no degrees of freedom of its own.
            let scale = Some(fewer.mean() / more.mean()).filter(|scale| scale.is_finite());
            let borrowed = variances[1] * scale.map_or(1.0, |scale| scale.max(1.0).powi(2));
            let is_borrowed = fewer.runs.len() == 1 || borrowed > variances[0];
            variances[0] = variances[0].max(borrowed);
            match is_borrowed {
                true => freedoms[1],
                false => joint_freedom(of_means(variances), freedoms).min(freedoms[1]),
            }
        };
        Self {
            variance: of_means(variances).iter().sum(),
            freedom,
            variance_of_one: variances.iter().sum(),
            freedom_of_one: joint_freedom(variances, [1.0; 2]),
        }
    }

    /// The noise of a new comparison that has `runs` runs a side.
    fn with_runs(self, runs: usize) -> Self {
        Self {
            variance: self.variance_of_one / runs as f64,
            freedom: self.freedom_of_one * (runs - 1) as f64,
            ..self
        }
    }

    /// Half the width of the interval that misses the true change with the chance `risk`.
    fn margin(self, risk: f64) -> f64 {
        let level = 1.0 - risk / 2.0;
        let quantile = match StudentsT::new(0.0, 1.0, self.freedom) {
            Ok(distribution) if self.freedom < 1000.0 => distribution.inverse_cdf(level),
            _ => Normal::standard().inverse_cdf(level),
        };
        quantile * self.variance.sqrt()
    }
}

/// Welch and Satterthwaite's degrees of freedom for the sum of two variances.
fn joint_freedom(variances: [f64; 2], freedoms: [f64; 2]) -> f64 {
    let sum = variances[0] + variances[1];
    if sum == 0.0 {
        return freedoms[0] + freedoms[1];
    }
    let terms = [0, 1].map(|side| (variances[side] / sum).powi(2) / freedoms[side]);
    1.0 / (terms[0] + terms[1])
}

/// The change of one amount. All figures are in the event's unit, for one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub before: f64,
    pub after: f64,
    /// The least and the greatest change within the interval.
    pub low: f64,
    pub high: f64,
    noise: Noise,
    /// The chance that the interval misses the true change.
    risk: f64,
    /// The number of runs of the side that has fewer.
    runs: usize,
}

impl Estimate {
    /// A machine's drift scales a run, so it moves a grown amount more than the earlier one. That is
    /// taken out only if `is_total`: a function's earlier amount may be too small to scale by.
    pub(super) fn new(
        sides: &[Observed; 2],
        turns: Option<&Turns>,
        risk: f64,
        is_total: bool,
    ) -> Self {
        let by_turn = turns.map(|turns| turns.means(sides));
        let [before, after] = (by_turn.as_ref().unwrap_or(sides).each_ref()).map(Observed::mean);
        let noise = match &by_turn {
            Some(turns) if is_total => Noise::of_turns(turns, (after / before).max(1.0)),
            Some(turns) => Noise::of_turns(turns, 1.0),
            None => Noise::of_sides(sides),
        };
        let margin = noise.margin(risk);
        Self {
            before,
            after,
            low: after - before - margin,
            high: after - before + margin,
            noise,
            risk,
            runs: sides[0].runs.len().min(sides[1].runs.len()),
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

    /// How many runs a side would tell the change from `mark` in four of five new comparisons.
    /// `None` if that is too many.
    pub fn runs_to_tell_from(&self, mark: f64) -> Option<usize> {
        let counts = Vec::from_iter(self.runs + 1..=MOST_RUNS);
        let are_too_few = |&runs: &usize| self.chance_to_tell_from(mark, runs) < SETTLING_CHANCE;
        counts.get(counts.partition_point(are_too_few)).copied()
    }

    /// The chance that a new comparison's interval leaves out `mark`. Both the change and the noise
    /// are only estimates, in this comparison and in the new one, and each adds to the doubt.
    fn chance_to_tell_from(&self, mark: f64, runs: usize) -> f64 {
        let (now, then) = (self.noise, self.noise.with_runs(runs));
        let distance = (self.change() - mark).abs() * (1.0 - 0.25 / now.freedom);
        let margin = then.margin(self.risk);
        let of_noise = distance.powi(2) / now.freedom + margin.powi(2) / then.freedom;
        let doubt = (now.variance + then.variance + of_noise / 2.0).sqrt();
        Normal::new(distance, doubt).map_or(0.0, |found| found.sf(margin) + found.cdf(-margin))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_intervals_are_those_of_the_tables() {
        let margin = |before: &[f64], after: &[f64], turns: Option<Turns>, risk| {
            let observed = |runs: &[f64]| Observed {
                runs: RunAmounts::new(runs.len(), runs.iter().copied().enumerate()),
                ..Observed::default()
            };
            let sides = [before, after].map(observed);
            let estimate = Estimate::new(&sides, turns.as_ref(), risk, false);
            estimate.high - estimate.change()
        };
        let (before, after) = ([98., 99., 100., 101., 102.], [108., 109., 110., 111., 112.]);
        let turns = Turns::of([vec![0, 2, 4, 6, 8], vec![1, 3, 5, 7, 9]]);
        // Each is t at the degrees of freedom, times the standard error.
        for (found, expected) in [
            (margin(&before, &after, None, 0.05), 2.306),
            (margin(&before, &after, None, 0.01), 3.355),
            (margin(&[100.0; 5], &after, turns, 0.05), 2.776 * 0.7072),
            (margin(&[99.0, 101.0], &[100.0], None, 0.05), 12.706 * 1.732),
            (margin(&[30.0], &[40.0], None, 0.05), 1.96 * 5.0),
        ] {
            assert!((found - expected).abs() < 0.01, "{found}, not {expected}");
        }
    }
}
