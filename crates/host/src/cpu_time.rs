//! CPU time as the kernel accounts for it, by looking at each clock tick at what is running.

use std::ops::Add;
use std::time::Duration;

/// CPU time, divided by where it was spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    pub user: Duration,
    pub kernel: Duration,
}

impl CpuTime {
    pub fn total(self) -> Duration {
        self.user + self.kernel
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            user: self.user.saturating_sub(earlier.user),
            kernel: self.kernel.saturating_sub(earlier.kernel),
        }
    }

    pub(crate) fn from_ticks(user: u64, kernel: u64) -> Self {
        Self {
            user: duration_of_ticks(user),
            kernel: duration_of_ticks(kernel),
        }
    }

    pub(crate) fn of_usage(usage: &libc::rusage) -> Self {
        let [user, kernel] = [usage.ru_utime, usage.ru_stime]
            .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000));
        Self { user, kernel }
    }
}

impl Add for CpuTime {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            user: self.user + more.user,
            kernel: self.kernel + more.kernel,
        }
    }
}

impl std::iter::Sum for CpuTime {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::default(), Self::add)
    }
}

/// The kernel's name for what it reads the time from, such as `tsc`.
pub fn clock_source() -> Option<String> {
    let file = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    Some(std::fs::read_to_string(file).ok()?.trim_end().to_owned())
}

pub(crate) fn duration_of_ticks(ticks: u64) -> Duration {
    Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32
}
