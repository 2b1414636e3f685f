//! The rate trial, which finds a default count that suits both a 2 ms command and an hour's run.
//!
//! The timer starts at two rates at once. A short run keeps the dense samples. Once there are
//! enough of those, one rate is kept for good, and the other's samples are all dropped: the
//! profile has one count, and it is the true one.

use events::Choice;

use crate::{Scope, budget};

/// The sparse count, in nanoseconds. In a virtual machine a timer interrupt can cost 25 microseconds.
const SPARSE_COUNT: u64 = 1_000_000;
/// The trial is decided after so many dense samples.
const DENSE_SAMPLES: u64 = 1500;

/// The positions of the two rates among a recording's events.
pub(crate) const SPARSE: usize = 0;
pub(crate) const DENSE: usize = 1;

#[derive(Clone, Debug)]
pub(crate) struct Trial {
    dense_count: u64,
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
    choices.insert(SPARSE, sparse);
    Some(Trial { dense_count })
}

impl Trial {
    /// The rate to keep, once the samples `taken` of each are enough to tell.
    pub fn verdict(&self, taken: &[u64], saw_child: bool) -> Option<usize> {
        // Each new task starts its period anew, so the sparse rate misses short ones. A script
        // or a build that has started one process will start more.
        let keeps_up = taken[SPARSE] * SPARSE_COUNT * 10 >= taken[DENSE] * self.dense_count * 9;
        let winner = if keeps_up && !saw_child {
            SPARSE
        } else {
            DENSE
        };
        (taken[DENSE] >= DENSE_SAMPLES).then_some(winner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sparse_rate_wins_only_a_long_run_of_long_tasks() {
        let trial = Trial {
            dense_count: 100_000,
        };
        assert_eq!(trial.verdict(&[2, 20], false), None);
        assert_eq!(trial.verdict(&[198, 2000], false), Some(SPARSE));
        assert_eq!(trial.verdict(&[120, 2000], false), Some(DENSE));
        assert_eq!(trial.verdict(&[200, 2000], true), Some(DENSE));
    }
}
