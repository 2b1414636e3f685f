//! What a profile says, in the rows that the program's clocks have.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::clocks::Clocks;

/// The row for stacks that hold none of the program's functions.
pub const ELSEWHERE: &str = "(elsewhere)";
/// The row for time whose function the profile admits that it does not know.
pub const UNKNOWN: &str = "(no stack, not sampled)";

const ADMISSIONS: [&str; 4] = [
    "[wait, no stack]",
    "[running, no stack]",
    "[not sampled]",
    "[cut short]",
];

/// Time by row: a function's name, `state:NAME`, [`ELSEWHERE`] or [`UNKNOWN`].
#[derive(Debug, Default)]
pub struct Measured {
    rows: BTreeMap<String, f64>,
    pub total: f64,
}

impl Measured {
    /// Adds folded stacks whose counts each stand for `period`. A stack belongs to the innermost
    /// of its functions that has an account.
    pub fn add(&mut self, folded: &str, period: f64, clocks: &Clocks) -> Result<()> {
        for line in folded.lines() {
            let (stack, count) = line.rsplit_once(' ').context("a stack has no count")?;
            let time = count.parse::<f64>()? * period;
            let find =
                |wanted: &dyn Fn(&str) -> bool| stack.rsplit(';').find(|frame| wanted(frame));
            let function = find(&|frame| clocks.functions.contains_key(frame))
                .or(find(&|frame| ADMISSIONS.contains(&frame)).and(Some(UNKNOWN)))
                .unwrap_or(ELSEWHERE);
            let state = find(&|frame| frame.starts_with("state:"));
            for row in state.into_iter().chain([function]) {
                *self.rows.entry(row.to_owned()).or_default() += time;
            }
            self.total += time;
        }
        Ok(())
    }

    pub fn row(&self, name: &str) -> f64 {
        self.rows.get(name).copied().unwrap_or_default()
    }
}
