//! The rate trial, which finds a default count that suits both a 2 ms command and an hour's run.
//!
//! The timer starts at two rates at once. A short run keeps the dense samples. Once there are
//! enough of those, one rate is kept for good, and the other's samples are all dropped: the
//! profile has one count, and it is the true one.

use events::Choice;
use profile::EventId;

use crate::{Scope, budget};

/// The sparse count, in nanoseconds. In a virtual machine a timer interrupt can cost 25 microseconds.
const SPARSE_COUNT: u64 = 1_000_000;
/// The trial is decided after so many dense samples.
const DENSE_SAMPLES: u64 = 1500;

#[derive(Clone, Debug)]
pub(crate) struct Trial {
    pub sparse: EventId,
    pub dense: EventId,
    dense_count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub winner: EventId,
    pub loser: EventId,
}

/// If `choices` is the default timer, adds the sparse rate before it, or puts that in its place.
pub(crate) fn propose(choices: &mut Vec<Choice>, scope: &Scope, cpus: usize) -> Option<Trial> {
    let [dense] = choices.as_slice() else {
        return None;
    };
    if !(dense.is_default && dense.is_timer()) {
        return None;
    }
    let (mut sparse, dense_count) = (dense.clone(), dense.event.count);
    sparse.event.count = SPARSE_COUNT;
    // A CPU's timer runs on from task to task, and misses none for being short.
    if scope.is_per_cpu() || !budget::has_room_for_trial(scope, cpus) {
        *choices = vec![sparse];
        return None;
    }
    choices.insert(0, sparse);
    Some(Trial {
        sparse: EventId(0),
        dense: EventId(1),
        dense_count,
    })
}

impl Trial {
    /// The rate to keep, once the samples `taken` of each are enough to tell.
    pub fn verdict(&self, taken: impl Fn(EventId) -> u64, saw_child: bool) -> Option<Verdict> {
        // Each new task starts its period anew, so the sparse rate misses short ones. A script
        // or a build that has started one process will start more.
        let [sparse, dense] = [self.sparse, self.dense].map(taken);
        let keeps_up = sparse * SPARSE_COUNT * 10 >= dense * self.dense_count * 9;
        let (winner, loser) = match keeps_up && !saw_child {
            true => (self.sparse, self.dense),
            false => (self.dense, self.sparse),
        };
        (dense >= DENSE_SAMPLES).then_some(Verdict { winner, loser })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sparse_rate_wins_only_a_long_run_of_long_tasks() {
        let (sparse, dense) = (EventId(0), EventId(1));
        let trial = Trial {
            sparse,
            dense,
            dense_count: 100_000,
        };
        let winner = |taken: [u64; 2], saw_child| {
            Some(
                trial
                    .verdict(|event| taken[event.0 as usize], saw_child)?
                    .winner,
            )
        };
        assert_eq!(winner([2, 20], false), None);
        assert_eq!(winner([198, 2000], false), Some(sparse));
        assert_eq!(winner([120, 2000], false), Some(dense));
        assert_eq!(winner([200, 2000], true), Some(dense));
    }
}
