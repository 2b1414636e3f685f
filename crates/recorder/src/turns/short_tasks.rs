//! Tells when tasks are too short for the events that they inherit. Each task starts its periods
//! anew, and so about one period of it is never sampled.

use std::time::Duration;

/// That loss matters from this part of the sampled time on.
const TOLERATED_PART: u32 = 50;
/// A program may start this much worth of tasks, and keep this much worth of threads, in any case.
const TOLERATED_FOR_NEW_TASKS: Duration = Duration::from_millis(10);
const TOLERATED_FOR_THREADS: Duration = Duration::from_millis(50);
/// More short tasks are expected for this part of the run so far, since they come in bursts.
const EXPECTED_FOR_PART: u32 = 8;
const EXPECTED_AT_LEAST: Duration = Duration::from_millis(150);
const EXPECTED_AT_MOST: Duration = Duration::from_secs(60);

/// New tasks are held against the samples of at most this long.
const WINDOW: Duration = Duration::from_secs(10);

/// What the recorded tasks have done since the recording began.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Activity {
    /// The number of threads and processes that were started.
    pub forks: u64,
    /// The number of threads that live now.
    pub threads: usize,
    /// The CPU time that the samples stand for.
    pub sampled: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Remedy {
    WholeCpus,
    /// A denser period slows the program down, so it is worth it only while tasks keep starting.
    Dense,
}

pub(super) struct ShortTasks {
    /// What is lost of each task.
    loss: Duration,
    /// The activity at the start of the window, which short tasks also end.
    then: Activity,
    window_ends: Duration,
    has_many_threads: bool,
    expected_until: Duration,
}

impl ShortTasks {
    pub fn new(loss: Duration) -> Self {
        Self {
            loss,
            then: Activity::default(),
            window_ends: WINDOW,
            has_many_threads: false,
            expected_until: Duration::ZERO,
        }
    }

    pub fn are_expected(&self, now: Duration) -> bool {
        now < self.expected_until
    }

    /// The costliest remedy that is worth it `now`, if one is needed.
    pub fn judge(&mut self, now: Duration, activity: Activity) -> Option<Remedy> {
        let loss_of = |tasks: u64| {
            self.loss
                .saturating_mul(tasks.try_into().unwrap_or(u32::MAX))
        };
        let sampled = activity.sampled.saturating_sub(self.then.sampled);
        let mut tolerated = sampled / TOLERATED_PART;
        if !self.are_expected(now) {
            tolerated = tolerated.max(TOLERATED_FOR_NEW_TASKS);
        }
        if loss_of(activity.forks - self.then.forks) > tolerated {
            let expected = (now / EXPECTED_FOR_PART).clamp(EXPECTED_AT_LEAST, EXPECTED_AT_MOST);
            (self.expected_until, self.window_ends) = (now + expected.max(self.loss * 20), now);
        }
        if now >= self.window_ends {
            (self.then, self.window_ends) = (activity, now + WINDOW);
        }
        let tolerated = (activity.sampled / TOLERATED_PART).max(TOLERATED_FOR_THREADS);
        // A number of threads that wavers must not change the remedy at every look.
        let tolerated = tolerated / if self.has_many_threads { 2 } else { 1 };
        self.has_many_threads = loss_of(activity.threads as u64) > tolerated;
        if self.are_expected(now) {
            Some(Remedy::Dense)
        } else {
            self.has_many_threads.then_some(Remedy::WholeCpus)
        }
    }
}
