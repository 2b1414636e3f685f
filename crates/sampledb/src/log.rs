//! The entry that each recording adds to the log, under the labels that scripts look for.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use profile::{Profile, Unplaced};

const LABELS: [&str; 12] = [
    "non-backtrace samples",
    "kernel samples",
    "user space samples",
    "samples lost due to sample address not in expected range for domain",
    "lost kernel samples",
    "samples lost due to sample file open failure",
    "samples lost due to no permanent mapping",
    "user context kernel samples lost due to no app info available",
    "user samples lost due to no app info available",
    "backtraces skipped due to no file mapping",
    "hypervisor samples dropped due to address out-of-range",
    "samples lost reported by perf_events kernel",
];

/// A profile's figures, in the order of the labels. The kernel's and user space's figures are
/// counts, as in reports. The others are real samples, each of which may weigh more or less.
#[derive(Debug, Default)]
pub struct LogFigures([u64; LABELS.len()]);

impl LogFigures {
    pub fn of(profile: &Profile) -> Self {
        let samples = profile.samples();
        let in_kernel = samples.filter(|sample| profile.image(sample.leaf.image).is_kernel());
        let kernel = in_kernel.fold(0, |sum, sample| sample.count.saturating_add(sum));
        let books = &profile.books;
        let unplaced = |reason| books.unplaced.get(&reason).copied().unwrap_or(0);
        // The zeros are ways of losing samples that only OProfile has.
        Self([
            books.received,
            kernel,
            profile.total() - kernel,
            unplaced(Unplaced::GuestMode),
            0,
            unplaced(Unplaced::Other),
            unplaced(Unplaced::NoMapping),
            0,
            unplaced(Unplaced::TaskUnknown),
            0,
            0,
            books.lost_by_kernel,
        ])
    }
}

/// The entry for the last run of `profile`. `before` holds the figures of the earlier runs.
pub fn entry(profile: &Profile, before: &LogFigures) -> String {
    let mut entry = String::new();
    if let Some(run) = profile.runs.last() {
        entry += &format!("Profiling started at {}\n", local_time(run.started));
        entry += &format!("Profiling stopped at {}\n", local_time(run.ended));
    }
    entry += "\n-- OProfile/operf Statistics --\n";
    for ((label, now), before) in LABELS.iter().zip(LogFigures::of(profile).0).zip(before.0) {
        entry += &format!("Nr. {label}: {}\n", now.saturating_sub(before));
    }
    entry
}

/// Nanoseconds since 1970, as `ctime` prints them.
pub fn local_time(nanoseconds: u64) -> String {
    let time = Timestamp::from_nanosecond(nanoseconds.into()).unwrap_or_default();
    let time = time.to_zoned_datetime(TimeZone::system());
    time.strftime("%a %b %e %H:%M:%S %Y").to_string()
}
