//! The stretch of time that a report is about.

use std::fmt;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use profile::Profile;

/// A stretch of time. All times are in nanoseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeWindow {
    /// From the start of the earliest run, which seconds are counted from, to the end of the last.
    pub recorded: Range<u64>,
    pub covered: Range<u64>,
    /// The parts of `covered` that are left out. They lie between the two passes of a local time
    /// that occurred twice.
    pub gaps: Vec<Range<u64>>,
}

impl TimeWindow {
    /// All the time that `profiles` recorded.
    pub fn whole(profiles: &[&Profile]) -> Self {
        Self::all_of(hull(profiles.iter().copied().filter_map(recorded_by)))
    }

    pub(crate) fn all_of(recorded: Option<Range<u64>>) -> Self {
        let Range { start, end } = recorded.unwrap_or_default();
        Self {
            recorded: start..end.max(start),
            covered: start..end.max(start),
            gaps: Vec::new(),
        }
    }

    /// The same recording, of which only `parts` are covered. They are in ascending order.
    pub(super) fn covering(self, parts: &[Range<u64>]) -> Self {
        let ends = parts.first().zip(parts.last());
        let gaps = parts.windows(2).map(|pair| pair[0].end..pair[1].start);
        Self {
            covered: ends.map_or(0..0, |(first, last)| first.start..last.end),
            gaps: gaps.filter(|gap| !gap.is_empty()).collect(),
            ..self
        }
    }

    /// The stretches between the gaps, in ascending order.
    pub(super) fn parts(&self) -> impl Iterator<Item = Range<u64>> {
        let starts = [self.covered.start]
            .into_iter()
            .chain(self.gaps.iter().map(|gap| gap.end));
        let ends = self
            .gaps
            .iter()
            .map(|gap| gap.start)
            .chain([self.covered.end]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    /// How many nanoseconds of `span` are covered.
    pub fn overlap(&self, span: Range<u64>) -> u64 {
        let common =
            |part: &Range<u64>| (span.end.min(part.end)).saturating_sub(span.start.max(part.start));
        common(&self.covered) - self.gaps.iter().map(common).sum::<u64>()
    }

    /// The part that is covered, in nanoseconds since the earliest run began.
    pub fn elapsed(&self) -> Range<u64> {
        let since_start = |time: u64| time.saturating_sub(self.recorded.start);
        since_start(self.covered.start)..since_start(self.covered.end)
    }

    /// The part that is covered, as `time:` takes it.
    pub fn as_range(&self) -> String {
        let elapsed = self.elapsed();
        format!("{}..{}", seconds(elapsed.start), seconds(elapsed.end))
    }
}

impl fmt::Display for TimeWindow {
    /// Writes, for example, `2.000..3.500 s of 20.013 s, from 2026-01-31 03:00:02.417 +01:00`.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, offset) = local(self.covered.start);
        write!(
            out,
            "{} s of {} s, from {} {offset}",
            self.as_range(),
            seconds(self.recorded.end - self.recorded.start),
            start.strftime("%Y-%m-%d %H:%M:%S%.3f")
        )?;
        self.gaps.iter().try_for_each(|gap| {
            let [from, to] = [gap.start, gap.end].map(|time| seconds(time - self.recorded.start));
            write!(out, ", without {from}..{to} s")
        })
    }
}

/// From the start of the earliest run or slice of `profile` to the end of the latest.
pub(crate) fn recorded_by(profile: &Profile) -> Option<Range<u64>> {
    let runs = profile.runs.iter().map(|run| run.started..run.ended);
    hull(runs.chain((profile.slices().flatten()).map(|slice| profile.span_of(slice))))
}

/// From the earliest start of `spans` to the latest end.
pub(crate) fn hull(spans: impl IntoIterator<Item = Range<u64>>) -> Option<Range<u64>> {
    (spans.into_iter()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// The moment by which a slice belongs to a range of time.
pub(crate) fn middle(span: &Range<u64>) -> u64 {
    span.start.midpoint(span.end)
}

/// `nanoseconds` as seconds, to the millisecond.
pub fn seconds(nanoseconds: u64) -> String {
    let milliseconds = nanoseconds.saturating_add(500_000) / 1_000_000;
    format!("{}.{:03}", milliseconds / 1000, milliseconds % 1000)
}

/// Prints the times of a recording as local times that `time:` takes.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: u64,
    /// Whether a time of day would be ambiguous.
    is_full: bool,
}

impl Clock {
    /// A time of day does, unless `window` is long or the clock was set in it.
    pub fn of(window: &TimeWindow) -> Self {
        const HALF_A_DAY: u64 = 12 * 3600 * 1_000_000_000;
        let Range { start, end } = window.covered;
        Self {
            origin: window.recorded.start,
            is_full: end - start > HALF_A_DAY || local(start).1 != local(end).1,
        }
    }

    /// The time at `elapsed` nanoseconds since the earliest run began.
    pub fn show(self, elapsed: u64) -> String {
        let (time, offset) = local(self.origin.saturating_add(elapsed));
        match self.is_full {
            true => format!("{}{offset}", time.strftime("%Y-%m-%dT%H:%M:%S%.3f")),
            false => time.strftime("%H:%M:%S%.3f").to_string(),
        }
    }
}

/// The local time at `time`, and its offset, as in `+01:00`.
fn local(time: u64) -> (DateTime, String) {
    let time = Timestamp::from_nanosecond(time.into()).unwrap_or_default();
    let offset = TimeZone::system().to_offset(time);
    let sign = if offset.seconds() < 0 { '-' } else { '+' };
    let minutes = offset.seconds().abs() / 60;
    (
        offset.to_datetime(time),
        format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60),
    )
}
