//! The clocks that not every kernel has.

use std::time::Duration;

use rustix::time::{ClockId, DynamicClockId, clock_getres, clock_gettime, clock_gettime_dynamic};

/// The time since the boot. RHEL 6 lacks the clock that runs on while the machine is suspended, and
/// rustix's usual call would panic there.
pub fn time_since_boot() -> Duration {
    let time = clock_gettime_dynamic(DynamicClockId::Boottime);
    let time = time.unwrap_or_else(|_| clock_gettime(ClockId::Monotonic));
    time.try_into().unwrap_or_default()
}

/// How finely the kernel's timers can be set: to a nanosecond, or else only to its next tick.
pub fn timer_resolution() -> Duration {
    clock_getres(ClockId::Monotonic)
        .try_into()
        .unwrap_or_default()
}
