//! Where a recorder's checkpoints go. Nothing is ever read back from there.

use std::ffi::OsStr;

use profile::{Image, Notice, Profile, Rewrite};
use sampledb::SessionWriter;

use crate::Result;

/// Keeps the sum of a recording's checkpoints. In each method, `first` is a profile with the
/// events and the run to go on with, and no samples.
pub trait CheckpointSink: Send + 'static {
    /// Adds what is new since the last checkpoint.
    fn checkpoint(&mut self, new: &Profile) -> Result<()>;

    /// Does `work` towards the next checkpoint, which may take long.
    fn while_working<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Changes the samples so far, as when names have come late.
    fn rewrite(&mut self, rewrite: &dyn Rewrite);

    /// Puts `whole` in the place of the samples so far.
    fn replace(&mut self, whole: Profile);

    /// Stores the ELF file of a JIT image, in place of an earlier one.
    fn add_jit_object(&mut self, image: &Image, elf: &[u8]) -> Result<()>;

    /// Brings everything that is derived from the sum up to date.
    fn publish(&mut self) -> Result<()>;

    fn set_paused(&mut self, is_paused: bool) -> Result<()>;

    /// Drops the samples so far.
    fn reset(&mut self, first: &Profile) -> Result<()>;

    /// Moves the samples so far to the session `name`.
    fn save_as(&mut self, name: &OsStr, first: &Profile) -> Result<()>;

    /// Ends the session and begins the next, if this sink has sessions that
    /// [rotate](crate::Rotation). Returns whether it did; if not, it is asked again.
    fn rotate(&mut self, _first: &Profile) -> Result<bool> {
        Ok(false)
    }

    /// The warnings for the user since the last call.
    fn take_warnings(&mut self) -> Vec<Notice>;

    /// Completes the sum, notes the run in the log `log`, and returns the last warnings.
    fn complete(self, log: &str) -> Result<Vec<Notice>>;
}

impl CheckpointSink for SessionWriter {
    fn checkpoint(&mut self, new: &Profile) -> Result<()> {
        Ok(self.checkpoint(new)?)
    }

    fn while_working<T>(&self, work: impl FnOnce() -> T) -> T {
        self.while_working(work)
    }

    fn rewrite(&mut self, rewrite: &dyn Rewrite) {
        self.rewrite(rewrite);
    }

    fn replace(&mut self, whole: Profile) {
        self.replace(whole);
    }

    fn add_jit_object(&mut self, image: &Image, elf: &[u8]) -> Result<()> {
        Ok(self.add_jit_object(image, elf)?)
    }

    fn publish(&mut self) -> Result<()> {
        Ok(self.publish()?)
    }

    fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        Ok(self.set_paused(is_paused)?)
    }

    fn reset(&mut self, first: &Profile) -> Result<()> {
        Ok(self.reset(first)?)
    }

    fn save_as(&mut self, name: &OsStr, first: &Profile) -> Result<()> {
        Ok(self.save_as(name, first)?)
    }

    fn take_warnings(&mut self) -> Vec<Notice> {
        self.take_warnings()
    }

    fn complete(self, log: &str) -> Result<Vec<Notice>> {
        Ok(self.complete(log)?)
    }
}
