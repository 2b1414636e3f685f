//! Code that was compiled at run time.
//!
//! A JIT compiler describes its code in a file: an agent's dump, a jitdump or a perf map. A
//! `Source` follows one such file and keeps a `Timeline` of which code had which addresses when.
//! Code that is sampled is copied to the process's `Layout`, from which `PID.jo` is written.

mod agent_dump;
mod convert;
mod files;
mod format;
mod jitdump;
mod layout;
mod left_dump;
mod line_table;
mod object_file;
mod origin;
mod perf_map;
mod process;
mod source;
mod timeline;

#[cfg(test)]
mod tests;

pub use convert::{Conversion, convert};
pub use left_dump::LeftDump;
pub use process::{JitProcess, is_dump};

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds on `CLOCK_MONOTONIC`. Times from before the boot are negative.
type Time = i64;

const SECOND: Time = 1_000_000_000;

// A 32-bit host has narrower fields.
#[allow(clippy::useless_conversion)]
fn now(clock: ClockId) -> i64 {
    let now = clock_gettime(clock);
    i64::from(now.tv_sec) * SECOND + i64::from(now.tv_nsec)
}

/// What to add to nanoseconds since 1970 to get a [`Time`].
fn epoch() -> Time {
    now(ClockId::Monotonic) - now(ClockId::Realtime)
}

fn from_seconds(since_1970: u64, epoch: Time) -> Time {
    let seconds = Time::try_from(since_1970).unwrap_or(Time::MAX);
    seconds.saturating_mul(SECOND).saturating_add(epoch)
}
