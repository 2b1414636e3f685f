//! From the clock of the kernel's records to the time of a run.

use profile::Slice;

/// The start of a run, on two clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The run's [`started`](profile::Run::started).
    pub started: u64,
    /// The same moment on the clock of the records.
    pub time: u64,
}

impl Origin {
    /// The slice of a record's `time`, and the first time that is past it. What comes before the
    /// run's start is in its first slice.
    pub(crate) fn slice_at(self, time: u64) -> (Slice, u64) {
        let slice = Slice::around(self.started, time.saturating_sub(self.time));
        (slice, self.time.saturating_add(slice.end()))
    }
}
