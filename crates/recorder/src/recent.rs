//! A sink for a live view, which keeps the last seconds in memory and writes nothing.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use profile::{Image, Notice, Profile, Rewrite};

use crate::{CheckpointSink, Result};

/// The checkpoints of a recording's last moments. Its clones share them.
#[derive(Clone, Debug)]
pub struct RecentSamples {
    length: Duration,
    checkpoints: Arc<Mutex<VecDeque<(Instant, Profile)>>>,
}

/// By default nothing is ever too old.
impl Default for RecentSamples {
    fn default() -> Self {
        Self::new(Duration::MAX)
    }
}

impl RecentSamples {
    pub fn new(length: Duration) -> Self {
        Self {
            length,
            checkpoints: Arc::default(),
        }
    }

    /// The samples of at least the `length` before the last checkpoint.
    pub fn profile(&self) -> Profile {
        let mut sum = Profile::default();
        self.lock().iter().for_each(|(_, part)| sum.merge(part));
        sum
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(Instant, Profile)>> {
        (self.checkpoints.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

impl CheckpointSink for RecentSamples {
    fn checkpoint(&mut self, new: &Profile) -> Result<()> {
        let mut checkpoints = self.lock();
        checkpoints.retain(|(arrived, _)| arrived.elapsed() <= self.length);
        checkpoints.push_back((Instant::now(), new.clone()));
        Ok(())
    }

    fn rewrite(&mut self, rewrite: &dyn Rewrite) {
        for (_, part) in self.lock().iter_mut() {
            *part = part.rewritten(rewrite);
        }
    }

    fn replace(&mut self, whole: Profile) {
        *self.lock() = [(Instant::now(), whole)].into();
    }

    fn add_jit_object(&mut self, _: &Image, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        Ok(())
    }

    fn set_paused(&mut self, _: bool) -> Result<()> {
        Ok(())
    }

    fn reset(&mut self, first: &Profile) -> Result<()> {
        self.replace(first.clone());
        Ok(())
    }

    fn save_as(&mut self, _: &OsStr, first: &Profile) -> Result<()> {
        self.reset(first)
    }

    fn take_warnings(&mut self) -> Vec<Notice> {
        Vec::new()
    }

    fn complete(self, _: &str) -> Result<Vec<Notice>> {
        Ok(Vec::new())
    }
}
