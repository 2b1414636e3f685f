//! The clock by which JIT code is matched with samples.

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds on `CLOCK_MONOTONIC`. Times from before the boot are negative.
pub type Time = i64;

pub const SECOND: Time = 1_000_000_000;

// A 32-bit host has narrower fields.
#[allow(clippy::useless_conversion)]
pub fn now(clock: ClockId) -> i64 {
    let now = clock_gettime(clock);
    i64::from(now.tv_sec) * SECOND + i64::from(now.tv_nsec)
}

/// What to add to nanoseconds since 1970 to get a [`Time`].
pub fn epoch() -> Time {
    now(ClockId::Monotonic) - now(ClockId::Realtime)
}

pub fn from_seconds(since_1970: u64, epoch: Time) -> Time {
    let seconds = Time::try_from(since_1970).unwrap_or(Time::MAX);
    seconds.saturating_mul(SECOND).saturating_add(epoch)
}
