//! The rate trial, which finds a default count that suits both a 2 ms command and an hour's run.
//!
//! The timer starts at two rates at once. A short run keeps the dense samples. Once there are
//! enough of those, they are all dropped, and the sparse ones are kept from the start: the profile
//! has one count, and it is the true one.

use events::Choice;
use profile::EventId;

use crate::{Scope, budget};

/// The sparse count, in nanoseconds. In a virtual machine a timer interrupt can cost 25 microseconds.
const SPARSE_COUNT: u64 = 1_000_000;
/// The trial ends after this number of dense samples.
pub(crate) const DENSE_SAMPLES: u64 = 1500;
/// The descriptors of each thread and CPU: one that tracks, one for the dense rate, and four for the
/// periods of the sparse rate.
const DESCRIPTORS: usize = 6;

#[derive(Clone, Debug)]
pub(crate) struct Trial {
    pub sparse: EventId,
    pub dense: EventId,
}

/// If `choices` is the default timer, adds the sparse rate before it, or puts that in its place.
pub(crate) fn propose(choices: &mut Vec<Choice>, scope: &Scope, cpus: usize) -> Option<Trial> {
    let [dense] = choices.as_slice() else {
        return None;
    };
    if !(dense.is_default && dense.is_timer()) {
        return None;
    }
    let mut sparse = dense.clone();
    sparse.event.count = SPARSE_COUNT;
    // A CPU's timer runs on from task to task, and misses none for being short.
    if scope.is_per_cpu() || !budget::has_room(scope, cpus, DESCRIPTORS) {
        *choices = vec![sparse];
        return None;
    }
    choices.insert(0, sparse);
    Some(Trial {
        sparse: EventId(0),
        dense: EventId(1),
    })
}
