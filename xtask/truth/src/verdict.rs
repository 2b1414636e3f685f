//! Compares a profile with the program's clocks, row by row.
//!
//! Rows are compared as times, and the bound is in points of the true total. So a profile with
//! the right shares of a wrong total fails as well.

use std::fmt;

use crate::case::{Mode, Recording, User};
use crate::clocks::{Account, Clocks};
use crate::measured::{ELSEWHERE, Measured, UNKNOWN};
use crate::script::Program;
use crate::{MICROSECOND, MILLISECOND};

/// How far a share may be off, apart from the sampling error.
const TOLERANCE: f64 = 0.03;
/// The sampling error in standard deviations.
const DEVIATIONS: f64 = 3.5;
/// A wall-clock profile owes one independent observation for this much elapsed time.
const WALL_CLOCK_OBSERVATION: f64 = 2.0 * MILLISECOND;
/// The scheduler can start a task's CPU clock at its wake-up, while perf events start after the
/// switch. In a virtual machine the two clocks were 6 to 13 µs apart for each wake-up.
const SWITCH: f64 = 15.0 * MICROSECOND;
/// A timer that expires on the way into or out of a page fault finds the function that faulted. In
/// a virtual machine, perf gave that function 0.16 µs for each fault.
const FAULT: f64 = 0.4 * MICROSECOND;

/// The least and the most that a time can truly be.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    least: f64,
    most: f64,
}

impl Span {
    fn new(least: f64, most: f64) -> Self {
        Self { least, most }
    }
}

impl std::ops::Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.least + other.least, self.most + other.most)
    }
}

/// The part of the CPU time that may have passed during switches.
fn switching(account: &Account) -> f64 {
    (account.stretches * SWITCH).min(account.cpu - account.own)
}

/// The most time that a function can have without its callees.
fn most_own(account: &Account) -> f64 {
    (account.own + account.faults * FAULT).min(account.cpu) + account.stolen
}

fn running(account: &Account) -> Span {
    Span::new(
        account.cpu - switching(account),
        account.cpu + account.stolen,
    )
}

fn lifetime(account: &Account) -> Span {
    let all = account.cpu + account.stolen + account.ready + account.blocked;
    Span::new(all, all)
}

/// What a right profile has in each row.
struct Truth {
    /// The time that shares are taken of.
    whole: f64,
    total: Span,
    functions: Vec<(String, Span)>,
    states: Vec<(String, Span)>,
}

impl Truth {
    fn new(recording: &Recording, program: &Program, clocks: &Clocks) -> Self {
        let is_wall_clock = recording.mode == Mode::WallClock;
        let is_root = recording.user == User::Root;
        let time = if is_wall_clock { lifetime } else { running };
        let exits = Span::new(0.0, clocks.exits());
        let sum = |span: &dyn Fn(&Account) -> Span| {
            Span::new(
                clocks.sum(|account| span(account).least),
                clocks.sum(|account| span(account).most),
            )
        };
        let own = clocks.sum(|account| account.own);
        let mut total = sum(&time) + exits;
        let whole = total.most;

        // An ordinary user can sample only the program's own code, and only in lasting tasks.
        let owes_own_code = is_root || !program.has_short_tasks(recording.period());
        let of_function = |account: &Account| {
            let owed = if owes_own_code { account.own } else { 0.0 };
            match (recording.has_stacks, is_root) {
                (true, true) => time(account),
                (true, false) => Span::new(owed, time(account).most),
                (false, _) => Span::new(owed, most_own(account)),
            }
        };
        let mut functions: Vec<_> = (clocks.functions.iter())
            .map(|(name, account)| (name.clone(), of_function(account)))
            .collect();
        // A task has no stack of its own before it first runs, or while it ends.
        let stackless = time(&clocks.birth).most + exits.most;
        let elsewhere = match recording.has_stacks {
            true => of_function(&clocks.elsewhere) + Span::new(0.0, stackless),
            false => Span::new(0.0, whole - own),
        };
        let unknown = match (is_root, owes_own_code) {
            (true, _) => stackless,
            (false, true) => whole - own,
            (false, false) => whole,
        };
        functions.push((ELSEWHERE.to_owned(), elsewhere));
        functions.push((UNKNOWN.to_owned(), Span::new(0.0, unknown)));

        let mut states = Vec::new();
        if is_wall_clock {
            let waiting = |time: f64, account: &Account| Span::new(time, time + switching(account));
            states = vec![
                ("state:running".to_owned(), sum(&running) + exits),
                (
                    "state:ready".to_owned(),
                    sum(&|account| waiting(account.ready, account)),
                ),
                (
                    "state:blocked".to_owned(),
                    sum(&|account| waiting(account.blocked, account)),
                ),
            ];
        } else if !is_root {
            // The profile of an ordinary user may be one of user space alone, and then says so.
            total.least = own;
        }
        Self {
            whole,
            total,
            functions,
            states,
        }
    }
}

#[derive(Debug)]
struct Row {
    name: String,
    truth: Span,
    measured: f64,
    /// How far the measured time may lie outside the truth.
    bound: f64,
}

impl Row {
    fn error(&self) -> f64 {
        self.measured - self.measured.clamp(self.truth.least, self.truth.most)
    }

    fn is_off(&self) -> bool {
        self.error().abs() > self.bound
    }
}

/// It prints as a table of the rows that are off, or with `{:#}` of all rows.
#[derive(Debug)]
pub struct Verdict {
    whole: f64,
    rows: Vec<Row>,
}

impl Verdict {
    pub(crate) fn new(
        recording: &Recording,
        program: &Program,
        clocks: &Clocks,
        measured: &Measured,
    ) -> Self {
        let Truth {
            whole,
            total,
            functions,
            states,
        } = Truth::new(recording, program, clocks);
        // The observations are those that the recorder owes, so it cannot widen its own bound.
        let ticks = whole / recording.period();
        // Each unbroken piece of time is rounded to ticks, with a variance of at most a quarter.
        let (observations, pieces) = match recording.mode {
            Mode::WallClock => (
                clocks.elapsed / WALL_CLOCK_OBSERVATION,
                program.tasks() as f64,
            ),
            _ => (ticks, clocks.sum(|account| account.stretches)),
        };
        let variance_of_total = (pieces / 4.0).min(ticks) / (ticks * ticks);
        let row = |(name, truth): (String, Span), measured: f64, observations: f64| {
            let share = measured.clamp(truth.least, truth.most) / whole;
            let variance =
                share * (1.0 - share).max(0.0) / observations + share * share * variance_of_total;
            // One more observation covers the skew of a small count.
            let sampling_error = DEVIATIONS * variance.sqrt() + 1.0 / observations;
            Row {
                name,
                truth,
                measured,
                bound: whole * (TOLERANCE + sampling_error),
            }
        };
        let mut rows = vec![row(("total".to_owned(), total), measured.total, ticks)];
        for (truths, observations) in [(states, ticks), (functions, observations)] {
            for (name, truth) in truths {
                let time = measured.row(&name);
                rows.push(row((name, truth), time, observations));
            }
        }
        Self { whole, rows }
    }

    /// The names of the rows that are off.
    pub fn off(&self) -> Vec<&str> {
        let off = self.rows.iter().filter(|row| row.is_off());
        off.map(|row| row.name.as_str()).collect()
    }

    pub fn is_right(&self) -> bool {
        self.off().is_empty()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "  {:24}{:>22}{:>13}{:>12}{:>7}",
            "", "true ms", "measured ms", "points off", "bound"
        )?;
        let points = |time: f64| 100.0 * time / self.whole;
        for row in &self.rows {
            if row.is_off() || (out.alternate() && row.truth.most + row.measured > 0.0) {
                let [least, most, measured] =
                    [row.truth.least, row.truth.most, row.measured].map(|time| time / MILLISECOND);
                writeln!(
                    out,
                    "  {:24}{:>22}{measured:>13.0}{:>+12.1}{:>7.1}{}",
                    row.name,
                    format!("{least:.0}..{most:.0}"),
                    points(row.error()),
                    points(row.bound),
                    if row.is_off() { "  OFF" } else { "" }
                )?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
