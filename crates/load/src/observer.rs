//! The caller's part in reading sessions: it hears of warnings and of slow steps.

use std::io;
use std::sync::atomic::AtomicUsize;

use profile::Notice;
use sampledb::Session;

pub trait Observer: Sync {
    fn tell(&self, notice: Notice);

    /// Runs `work`, which tells nothing and may take long.
    fn during<T>(&self, _step: &'static str, work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Like [`during`](Self::during), for `work` that counts in `done` the sessions that it has begun.
    fn counting<T>(
        &self,
        _step: &'static str,
        _done: &AtomicUsize,
        _total: usize,
        work: impl FnOnce() -> T,
    ) -> T {
        work()
    }

    /// What is to be [printed](Self::print) of a session as it was stored, even an empty one.
    fn describe(&self, _session: &Session) -> Option<String> {
        None
    }

    /// An error ends the reading.
    fn print(&self, _description: &str) -> io::Result<()> {
        Ok(())
    }
}
