//! Decides which of an event's periods is on, and when whole CPUs are sampled in place of tasks.
//!
//! The periods take turns at random moments, so that no loop stays in step with the samples. While
//! tasks are short, their own events miss them. The turns then go to events on whole CPUs, or to a
//! denser period where those cannot be had.

mod short_tasks;
#[cfg(test)]
mod tests;
mod thread;

use std::time::Duration;

use decode::Role;
use fastrand::Rng;
use profile::EventId;

pub(crate) use self::short_tasks::Activity;
use self::short_tasks::{Remedy, ShortTasks};
pub(crate) use self::thread::{TurnsThread, timed_turn};
use crate::Reach;

/// A turn lasts about this part of the run so far. A loop in step with a period shows one phase
/// for a whole turn, and this keeps the standard deviation of its shares within 2 points.
const PARTS_OF_THE_RUN: u32 = 200;
const SHORTEST: Duration = Duration::from_millis(5);
const LONGEST: Duration = Duration::from_millis(200);
/// The average turn holds at least and, at a low rate, at most so many periods.
const FEWEST_PERIODS: u32 = 3;
const MOST_PERIODS: u32 = 20;
/// The average turn lasts at least so many times as long as it took to begin.
const TIMES_ITS_COST: u32 = 100;

/// The periods of the event that takes turns.
#[derive(Clone, Debug)]
pub(crate) struct Periods {
    pub event: EventId,
    pub role: Role,
    /// The first one has the first turn.
    pub usual: Vec<u64>,
    pub dense: Option<u64>,
    /// The event's count, and the time that it takes on a busy CPU.
    pub count: u64,
    pub interval: Duration,
    /// Whether the recorder could keep up with the samples of all CPUs.
    pub fits_whole_cpus: bool,
}

/// What a change of the remedy for short tasks acts on.
pub(crate) trait Events {
    /// Returns the CPU time that it took.
    fn take_turn(&mut self, period: u64, reach: Reach) -> Duration;

    /// Lets whole CPUs take the place of the tasks' events from the next turn on. Returns false if
    /// that is not allowed.
    fn open_whole_cpus(&mut self) -> bool;

    fn close_whole_cpus(&mut self);
}

pub(crate) struct Turns {
    pub periods: Periods,
    /// `None` if the events are those of whole CPUs anyway.
    short_tasks: Option<ShortTasks>,
    /// The costliest remedy that is worth it, and the one that is in force.
    need: Option<Remedy>,
    remedy: Option<Remedy>,
    period: u64,
    dice: Rng,
    /// When this turn ends, since the recording began.
    pub ends: Duration,
}

impl Turns {
    pub fn new(periods: Periods, is_inherited: bool, dice: Rng) -> Self {
        Self {
            short_tasks: is_inherited.then(|| ShortTasks::new(periods.interval)),
            need: None,
            remedy: None,
            period: periods.usual[0],
            periods,
            dice,
            ends: SHORTEST,
        }
    }

    pub fn has_whole_cpus(&self) -> bool {
        self.remedy == Some(Remedy::WholeCpus)
    }

    pub fn has_remedy(&self) -> bool {
        self.remedy.is_some()
    }

    /// Whether there are no short tasks `now`, so that some may begin unnoticed.
    pub fn watches_for_tasks(&self, now: Duration) -> bool {
        (self.short_tasks.as_ref()).is_some_and(|tasks| !tasks.are_expected(now))
    }

    /// Begins another turn. Call it once `now` has reached [`ends`](Self::ends). `take_turn` is as
    /// [`Events::take_turn`].
    pub fn go_on(&mut self, now: Duration, take_turn: impl FnOnce(u64, Reach) -> Duration) {
        self.begin_turn(now, |period| take_turn(period, Reach::BusyCpus));
    }

    fn begin_turn(&mut self, now: Duration, take_turn: impl FnOnce(u64) -> Duration) {
        self.period = match self.periods.dense {
            Some(dense) if self.remedy == Some(Remedy::Dense) => dense,
            _ => {
                let usual = self.periods.usual.iter().copied();
                let others = Vec::from_iter(usual.filter(|&other| other != self.period));
                self.dice.choice(others).unwrap_or(self.period)
            }
        };
        let cost = take_turn(self.period);
        let interval = self.periods.interval;
        let usual = (now / PARTS_OF_THE_RUN).clamp(SHORTEST, LONGEST.max(interval * MOST_PERIODS));
        let mean = usual
            .max(cost * TIMES_ITS_COST)
            .max(interval * FEWEST_PERIODS);
        self.ends = now + mean.mul_f64(0.5 + self.dice.f64());
    }

    /// Takes the latest `activity`. Returns whether [`change_remedy`](Self::change_remedy) is due.
    pub fn judge(&mut self, now: Duration, activity: Activity) -> bool {
        self.need = (self.short_tasks.as_mut()).and_then(|tasks| tasks.judge(now, activity));
        self.best_remedy() != self.remedy
    }

    pub fn change_remedy(&mut self, now: Duration, events: &mut impl Events) {
        if self.has_whole_cpus() {
            events.close_whole_cpus();
        } else if self.best_remedy() == Some(Remedy::WholeCpus) {
            // A refusal is for good.
            self.periods.fits_whole_cpus = events.open_whole_cpus();
        }
        if self.best_remedy() != self.remedy {
            self.remedy = self.best_remedy();
            self.begin_turn(now, |period| events.take_turn(period, Reach::AllCpus));
        }
    }

    fn best_remedy(&self) -> Option<Remedy> {
        match self.periods.fits_whole_cpus {
            true => self.need.map(|_| Remedy::WholeCpus),
            false => self.need.filter(|&need| need == Remedy::Dense),
        }
    }
}
