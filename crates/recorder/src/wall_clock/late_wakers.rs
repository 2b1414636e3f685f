//! Keeps the wakers of long waits until it is worth changing what has been stored.
//!
//! A wait is stored as it goes on, so that nothing is lost if the recorder is killed. Who ends it is
//! known only afterwards.

use std::time::{Duration, Instant};

use profile::{LateWakers, Profile};

use crate::CheckpointSink;

/// A change copies the whole profile, so after one the recorder rests for so many times as long.
const REST: u32 = 500;
const SHORTEST_REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct PendingWakers {
    pending: LateWakers,
    rests_until: Option<Instant>,
}

impl PendingWakers {
    pub fn add(&mut self, late: &Profile, sink: &mut impl CheckpointSink) {
        self.pending.0.merge(late);
        if self.rests_until.is_none_or(|end| end <= Instant::now()) {
            self.store(sink);
        }
    }

    pub fn store(&mut self, sink: &mut impl CheckpointSink) {
        if self.pending.0.total() > 0 {
            let began = Instant::now();
            sink.rewrite(&std::mem::take(&mut self.pending));
            self.rests_until = Some(began + SHORTEST_REST.max(began.elapsed() * REST));
        }
    }
}
