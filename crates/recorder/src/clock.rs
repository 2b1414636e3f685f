//! The clocks of a recording, in nanoseconds.

use rustix::time::{ClockId, clock_gettime};

/// The time since 1970, in which runs and files are dated.
pub fn wall() -> u64 {
    read(ClockId::Realtime)
}

/// The clock of the kernel's records, from Linux 4.1.
pub fn monotonic() -> u64 {
    read(ClockId::Monotonic)
}

/// The CPU time of the calling thread.
pub fn thread_time() -> u64 {
    read(ClockId::ThreadCPUTime)
}

fn read(clock: ClockId) -> u64 {
    std::time::Duration::try_from(clock_gettime(clock)).map_or(0, |time| time.as_nanos() as u64)
}
