//! Tells at what time of day a record was written.
//!
//! The records' clock counts from the boot, and perf relates it to the time of day only with `-k`.
//! Otherwise the times of perf's own file give bounds: it was made before the first record, and
//! written after the last.

use std::cell::OnceCell;
use std::fs::Metadata;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use rustix::time::{ClockId, clock_gettime};

use crate::format::PerfFile;

/// Nanoseconds since 1970.
pub type WallTime = i128;

pub const SECOND: i128 = 1_000_000_000;
/// A file's times come from a clock that lags by up to one tick.
const TICK: i128 = SECOND / 100;
/// A file that took longer than this beyond its records was made for something else, and reused.
const LONGEST_OVERHEAD: i128 = 30 * SECOND;
/// The records' clock starts a little before or after the kernel's time-keeping, and is not
/// adjusted by NTP, which changes the speed of the latter by at most one part in 2,000.
const START_DIFFERENCE: i128 = 2 * SECOND;
const DRIFT: i128 = 2_000;
/// This is in the year 2116. It leaves room to double the width of any slice.
const LATEST_END: WallTime = 1 << 62;

pub fn modified(file: &Metadata) -> WallTime {
    i128::from(file.mtime()) * SECOND + i128::from(file.mtime_nsec())
}

/// When the file's contents, names or mode last changed. Unlike `modified`, it cannot be set back.
pub fn changed(file: &Metadata) -> WallTime {
    i128::from(file.ctime()) * SECOND + i128::from(file.ctime_nsec())
}

/// Not every kernel and file system tells it.
pub fn created(file: &Metadata) -> Option<WallTime> {
    let since_1970 = file.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    since_1970.as_nanos().try_into().ok()
}

/// The time of day at which `clock` was at 0.
fn origin_of(clock: ClockId) -> WallTime {
    let [wall, since] = [ClockId::Realtime, clock].map(clock_gettime);
    i128::from(wall.tv_sec - since.tv_sec) * SECOND + i128::from(wall.tv_nsec - since.tv_nsec)
}

fn tolerance(time: u64) -> i128 {
    START_DIFFERENCE + i128::from(time) / DRIFT
}

/// One moment, on the records' clock and as a time of day.
#[derive(Clone, Copy)]
struct Reading {
    time: u64,
    wall: WallTime,
}

impl Reading {
    fn now() -> Option<Self> {
        let time = perf::default_record_clock()?;
        let wall = clock_gettime(ClockId::Realtime);
        let wall = i128::from(wall.tv_sec) * SECOND + i128::from(wall.tv_nsec);
        Some(Self { time, wall })
    }

    /// The latest time of day that the records' `time` can have been. The two clocks can have
    /// drifted apart only between that time and this reading, however long the host has been up.
    fn latest(self, time: u64) -> WallTime {
        let age = i128::from(self.time) - i128::from(time);
        self.wall - age + tolerance(self.time.abs_diff(time))
    }
}

/// The time of day at which the records' clock was at 0, or the best bound on it.
#[derive(Clone, Copy)]
enum Origin {
    Exact(WallTime),
    NotBefore(WallTime),
    NotAfter(WallTime),
}

pub struct RecordingClock {
    origin: Origin,
    first: u64,
    last: u64,
    /// When perf closed its file, or when that was copied.
    pub finished: WallTime,
    /// Whether the recording has this machine's host name.
    pub is_this_host: bool,
    /// The records' clock as it runs on this host, if that can be read. It is read at first use.
    reading: OnceCell<Option<Reading>>,
}

impl RecordingClock {
    /// `times` are those of the first and the last record.
    pub fn new(file: &PerfFile, times: RangeInclusive<u64>) -> Self {
        let (first, last) = times.into_inner();
        let finished = modified(&file.metadata);
        let last_write = file.parts.iter().map(|(_, part)| modified(part)).max();
        // perf goes on with a plain file for a good while after the last record, to add build-ids.
        let has_late_end = !file.header.is_piped && last_write.is_none();
        let overhead = |created| finished + TICK - created - i128::from(last - first);
        let created = created(&file.metadata)
            .filter(|&created| has_late_end && (0..LONGEST_OVERHEAD).contains(&overhead(created)));
        let origin = match (file.header.clock_origin, created) {
            (Some(origin), _) => Origin::Exact(origin),
            (None, Some(created)) => Origin::NotBefore(created - i128::from(first)),
            _ => Origin::NotAfter(last_write.unwrap_or(finished) + TICK - i128::from(last)),
        };
        let host = file.header.host.as_deref();
        let has_chosen_clock = file.events().iter().any(|event| event.has_chosen_clock);
        Self {
            reading: match has_chosen_clock {
                true => OnceCell::from(None),
                false => OnceCell::new(),
            },
            origin,
            first,
            last,
            finished,
            is_this_host: host == rustix::system::uname().nodename().to_str().ok(),
        }
    }

    /// The run's start at the first record, and its end just after the last. `None` if no real
    /// recording has such times.
    pub fn span(&self) -> Option<(decode::Origin, u64)> {
        let started = self.likeliest_start().max(0);
        let ended = match self.last {
            0 => self.finished.max(started),
            last => started + i128::from(last - self.first) + 1,
        };
        let start = decode::Origin {
            started: started as u64,
            time: self.first,
        };
        (ended < LATEST_END).then_some((start, ended as u64))
    }

    /// This boot's clock is near the records' own, so it serves where the file's times leave room.
    fn likeliest_start(&self) -> WallTime {
        let by_file = self.estimate(self.first);
        let latest = self.latest_on_this_host(self.first);
        let Some(latest) = latest.filter(|_| self.last != 0) else {
            return by_file;
        };
        let by_boot = latest - tolerance(self.first);
        let is_better = match self.origin {
            Origin::NotBefore(_) => {
                (by_file..self.finished - i128::from(self.last - self.first)).contains(&by_boot)
            }
            // The file is a copy, or perf wrote it long after the last record.
            Origin::Exact(_) | Origin::NotAfter(_) => latest < by_file,
        };
        if is_better { by_boot } else { by_file }
    }

    /// When the recording began, or a little earlier.
    pub fn began(&self) -> WallTime {
        match self.latest_on_this_host(self.first) {
            // The file is a copy, so its own times say nothing.
            Some(latest) if latest < self.estimate(self.first) => {
                latest - 2 * tolerance(self.first)
            }
            _ => self.estimate(self.first),
        }
    }

    /// The time of day that divides two kinds of change to a file: those before it was mapped, and
    /// those after its last sample. Whichever way the estimate errs, it errs into the time between.
    pub fn dividing_time(&self, mapped: u64, last_sampled: u64) -> WallTime {
        self.estimate(match self.origin {
            Origin::NotBefore(_) => last_sampled,
            Origin::Exact(_) | Origin::NotAfter(_) => mapped,
        })
    }

    /// Whether the recording is this machine's, and `moment` was surely after the records' `time`.
    pub fn is_later_on_this_host(&self, moment: WallTime, time: u64) -> bool {
        let Some(latest) = self.latest_on_this_host(time) else {
            return false;
        };
        // The doubt of an estimate by the boot grows by 43 seconds with each day of uptime.
        let time = time.max(self.first);
        let is_in_doubt = moment > latest - 2 * tolerance(time);
        let by_reading = || *self.reading.get_or_init(Reading::now);
        moment > latest || is_in_doubt && by_reading().is_some_and(|r| moment > r.latest(time))
    }

    /// If the recording is this machine's, `time` cannot be later than the same time of this boot.
    fn latest_on_this_host(&self, time: u64) -> Option<WallTime> {
        let is_needed = self.is_this_host && !matches!(self.origin, Origin::Exact(_));
        let time = time.max(self.first);
        is_needed.then(|| origin_of(ClockId::Monotonic) + i128::from(time) + tolerance(time))
    }

    /// Whether the records' times allow that they were written since this machine booted.
    pub fn fits_this_boot(&self) -> bool {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let boot = now.saturating_sub(host::time_since_boot()).as_nanos() as WallTime;
        match self.origin {
            Origin::Exact(_) => self.estimate(self.first) >= boot,
            _ => {
                let uptime_when_finished = self.finished - boot;
                uptime_when_finished >= 0
                    && i128::from(self.last) <= uptime_when_finished + tolerance(self.last)
            }
        }
    }

    /// What perf describes as running already, at the time 0, counts as seen at the first record.
    fn estimate(&self, time: u64) -> WallTime {
        let (Origin::Exact(origin) | Origin::NotBefore(origin) | Origin::NotAfter(origin)) =
            self.origin;
        origin + i128::from(time.max(self.first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_seconds_after_a_mapping_is_told_however_long_the_host_has_been_up() {
        for (days, drift) in [(0, 0), (1, 20), (400, -3000), (400, 3000)] {
            let time = (60 + days * 86_400) * SECOND as u64;
            let mapped = origin_of(ClockId::Monotonic) + i128::from(time) + drift * SECOND;
            let a_minute_later = Reading {
                time: time + 60 * SECOND as u64,
                wall: mapped + 60 * SECOND,
            };
            // The file is a copy, whose own times say nothing.
            let clock = RecordingClock {
                origin: Origin::NotAfter(a_minute_later.wall - i128::from(time)),
                first: time,
                last: time,
                finished: a_minute_later.wall,
                is_this_host: true,
                reading: OnceCell::from(Some(a_minute_later)),
            };
            let is_later = |seconds| clock.is_later_on_this_host(mapped + seconds * SECOND, time);
            assert_eq!([is_later(-1), is_later(4)], [false, true], "{days} days");
        }
    }
}
