//! The caller's part in reading sessions: it hears of warnings and of slow steps.

use std::io;

use profile::Notice;
use sampledb::Session;

pub trait Observer {
    fn tell(&self, notice: Notice);

    /// Runs `work`, which tells nothing and may take long.
    fn during<T>(&self, _step: &'static str, work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Sees each session as it was stored, even an empty one. An error ends the reading.
    fn opened(&self, _session: &Session) -> io::Result<()> {
        Ok(())
    }
}
