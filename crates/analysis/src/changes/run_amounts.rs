//! An amount for each run. Of many runs, most have no sample in a given function, so only the
//! others are stored.

#[derive(Clone, Debug, Default)]
pub(super) struct RunAmounts {
    runs: usize,
    /// The index and the amount of each run that has any, in the order of the runs.
    amounts: Vec<(usize, f64)>,
}

impl RunAmounts {
    /// The amounts of so many `runs`, from parts that each have the index of their run.
    pub fn new(runs: usize, parts: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let mut amounts = Vec::from_iter(parts);
        amounts.sort_by_key(|&(run, _)| run);
        amounts.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
            next.0 == kept.0
        });
        Self { runs, amounts }
    }

    /// Sets the amount of a run that comes after all that have one.
    pub fn push(&mut self, run: usize, amount: f64) {
        self.amounts.push((run, amount));
    }

    pub fn len(&self) -> usize {
        self.runs
    }

    pub fn parts(&self) -> impl Iterator<Item = (usize, f64)> {
        self.amounts.iter().copied()
    }

    pub fn mean(&self) -> f64 {
        self.parts().fold(0.0, |sum, (_, amount)| sum + amount) / self.runs.max(1) as f64
    }

    pub fn variance(&self) -> f64 {
        let mean = self.mean();
        let squares: f64 = self
            .parts()
            .map(|(_, amount)| (amount - mean).powi(2))
            .sum();
        let of_the_rest = (self.runs - self.amounts.len()) as f64 * mean.powi(2);
        (squares + of_the_rest) / (self.runs - 1) as f64
    }
}
