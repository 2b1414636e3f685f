//! What a program says about its own time.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

/// The time of one function, summed over all tasks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    /// The part of `cpu` in the function's own instructions.
    pub own: f64,
    /// The thread's CPU clock, which includes the kernel and the C library.
    pub cpu: f64,
    /// Time that no clock explains in a function that never waits: a virtual CPU stood still.
    pub stolen: f64,
    pub ready: f64,
    pub blocked: f64,
    /// How many times the task was put on a CPU.
    pub stretches: f64,
    /// How many page faults the function's own instructions took on purpose.
    pub faults: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Clocks {
    pub elapsed: f64,
    /// The CPU time of all processes, from clocks that are independent of the accounts.
    pub used_cpu: f64,
    pub functions: BTreeMap<String, Account>,
    /// The time outside the functions, in which the main thread starts and joins tasks.
    pub elsewhere: Account,
    /// The tasks' time before their first function.
    pub birth: Account,
}

impl Clocks {
    /// The sum of one figure over all accounts.
    pub fn sum(&self, figure: impl Fn(&Account) -> f64) -> f64 {
        self.functions
            .values()
            .chain([&self.elsewhere, &self.birth])
            .map(figure)
            .sum()
    }

    /// The CPU time that tasks took to end, after they last read their clocks.
    pub fn exits(&self) -> f64 {
        (self.used_cpu - self.sum(|account| account.cpu)).max(0.0)
    }
}

fn numbers<const COUNT: usize>(text: &str) -> Result<[f64; COUNT]> {
    let numbers: Vec<f64> = text.split(' ').map(str::parse).collect::<Result<_, _>>()?;
    let numbers = numbers.try_into().ok();
    numbers.with_context(|| format!("expected {COUNT} numbers: {text}"))
}

impl FromStr for Clocks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut lines = text.lines();
        let [elapsed, used_cpu] = numbers(lines.next().context("the program printed no clocks")?)?;
        let mut functions = BTreeMap::new();
        for line in lines {
            let (name, rest) = line.split_once(' ').context("an account has no numbers")?;
            let [own, cpu, stolen, ready, blocked, stretches, faults] = numbers(rest)?;
            // The clocks are not read at one instant, so a difference can fall below zero.
            let (stolen, blocked) = (stolen.max(0.0), blocked.max(0.0));
            let account = Account {
                own,
                cpu,
                stolen,
                ready,
                blocked,
                stretches,
                faults,
            };
            functions.insert(name.to_owned(), account);
        }
        let mut take = |name| functions.remove(name).context("the clocks are cut short");
        let (elsewhere, birth) = (take("[elsewhere]")?, take("[birth]")?);
        Ok(Self {
            elapsed,
            used_cpu,
            functions,
            elsewhere,
            birth,
        })
    }
}
