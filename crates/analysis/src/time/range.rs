//! The value of `time:`, and the slices that it chooses.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::moment::{Crossings, Instant, Moment};
use super::slices_met::{SlicesMet, overlap};
use super::window::{TimeWindow, seconds};
use crate::SpecificationError;

const BACKWARDS: &str = "it does not end after it starts";

#[derive(Clone, Debug)]
pub struct TimeRange {
    typed: String,
    from: Option<Moment>,
    to: Option<Moment>,
}

impl TimeRange {
    pub(crate) fn parse(typed: &str) -> Result<Self, SpecificationError> {
        let bad = |cause: &str| SpecificationError::BadRange {
            range: typed.to_owned(),
            cause: cause.to_owned(),
        };
        let ends = typed.split_once("..").filter(|_| !typed.contains("..."));
        let (from, to) = ends.ok_or_else(|| bad("it needs two dots between its ends"))?;
        let [from, to] = [from, to].map(|end| match (end, Moment::parse(end)) {
            ("", _) => Ok(None),
            (_, Some(moment)) => Ok(Some(moment)),
            (_, None) => Err(bad(&format!(
                "\"{end}\" is neither seconds, a time of day nor a date"
            ))),
        });
        let (from, to) = (from?, to?);
        if from.zip(to).is_some_and(|(a, b)| a.is_not_before(b)) {
            return Err(bad(BACKWARDS));
        }
        let typed = typed.to_owned();
        Ok(Self { typed, from, to })
    }

    /// The last `length` of the recording.
    pub fn last(length: Duration) -> Self {
        Self {
            typed: format!("-{}..", length.as_secs_f64()),
            from: Some(Moment::BeforeEnd(length.as_nanos() as Instant)),
            to: None,
        }
    }

    /// The range as `time:` takes it.
    pub(crate) fn typed(&self) -> &str {
        &self.typed
    }

    fn ends(&self) -> impl Iterator<Item = Moment> {
        self.from.into_iter().chain(self.to)
    }

    /// Whether an end is a time of day or a date.
    pub fn goes_by_the_clock(&self) -> bool {
        (self.ends()).any(|end| !matches!(end, Moment::AfterStart(_) | Moment::BeforeEnd(_)))
    }

    /// Whether it has an end, and each end counts back from the end of the recording.
    pub fn counts_back(&self) -> bool {
        self.ends().next().is_some() && self.ends().all(|end| matches!(end, Moment::BeforeEnd(_)))
    }

    /// The earliest and the latest time that it may select of one long recording. An end that counts
    /// from the start is taken as open, since it counts from the first session that is read.
    pub fn within(&self, recorded: &Range<u64>) -> Range<u64> {
        let ends = [self.from, self.to];
        let ends = ends.map(|end| end.filter(|end| !matches!(end, Moment::AfterStart(_))));
        let parts = resolve(ends, recorded, std::slice::from_ref(recorded));
        let ends = parts.first().zip(parts.last());
        ends.map_or(0..0, |(first, last)| clamp(first.start)..clamp(last.end))
    }

    /// The error for a range in which none of the sessions of a long recording lies.
    pub fn misses(&self, recorded: Range<u64>) -> SpecificationError {
        let [first, last] = [recorded.start, recorded.end].map(|time| {
            let time = Timestamp::from_nanosecond(time.into()).unwrap_or_default();
            TimeZone::system()
                .to_datetime(time)
                .strftime("%Y-%m-%dT%H:%M:%S")
        });
        let cause = format!("no session has any of that time. They reach from {first} to {last}");
        let range = self.typed.clone();
        SpecificationError::EmptyRange { range, cause }
    }

    /// The times in which the middle of a chosen slice lies. `runs` take up `recorded`, and may be a
    /// part of a recording that goes on to `recording_end`.
    pub(crate) fn times(
        &self,
        recorded: &Range<u64>,
        runs: &[Range<u64>],
        recording_end: u64,
    ) -> Vec<Range<u64>> {
        let runs = match runs {
            [] => std::slice::from_ref(recorded),
            _ => runs,
        };
        let recording = recorded.start..recorded.end.max(recording_end);
        let asked = resolve([self.from, self.to], &recording, runs);
        Vec::from_iter(asked.iter().map(|part| clamp(part.start)..clamp(part.end)))
    }

    /// What the slices cover of `whole`. `met` has the slices of each of the [`times`](Self::times).
    pub(crate) fn window(
        &self,
        whole: TimeWindow,
        met: &[SlicesMet],
    ) -> Result<TimeWindow, SpecificationError> {
        if met.iter().all(|met| met.chosen.is_none()) {
            let cause = match met.iter().find_map(|met| met.cut.first()) {
                _ if met.is_empty() => format!("{BACKWARDS}, in the recording of {whole}"),
                Some(span) => format!(
                    "it holds the middle of no slice. Widen it: the slices there are {} s long",
                    seconds(span.end - span.start)
                ),
                None if met.iter().any(|met| overlap(&met.asked, &whole.recorded)) => {
                    format!("nothing was sampled then, in the recording of {whole}")
                }
                None => format!("it lies outside the recording, which covers {whole}"),
            };
            let range = self.typed.clone();
            return Err(SpecificationError::EmptyRange { range, cause });
        }
        let parts = met.iter().map(|met| met.covered(&whole.recorded));
        let parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
        Ok(whole.covering(&parts))
    }
}

/// The stretches, in ascending order, in which the clock was between the two ends. A time of day is
/// on the day that brings it closest to one of the `runs`, and on the latest of those days.
fn resolve(
    [from, to]: [Option<Moment>; 2],
    recorded: &Range<u64>,
    runs: &[Range<u64>],
) -> Vec<Range<Instant>> {
    let zone = TimeZone::system();
    let once = |time| Some(Crossings(vec![time]));
    let crossings = |moment, day: Date| match moment {
        Moment::AfterStart(distance) => once(Instant::from(recorded.start) + distance),
        Moment::BeforeEnd(distance) => once(Instant::from(recorded.end) - distance),
        Moment::TimeOfDay(time) => Crossings::of_local(day.to_datetime(time), &zone),
        Moment::Local(time) => Crossings::of_local(time, &zone),
        Moment::Exact(time) => once(time),
    };
    let passes_midnight = matches!(
        (from, to),
        (Some(Moment::TimeOfDay(from)), Some(Moment::TimeOfDay(to))) if to < from
    );
    let on = |day: Date, run: &Range<u64>| {
        let last_day = day.tomorrow().ok().filter(|_| passes_midnight);
        let start = from.map_or(once(Instant::MIN), |from| crossings(from, day))?;
        let end = to.map_or(once(Instant::MAX), |to| {
            crossings(to, last_day.unwrap_or(day))
        })?;
        let by_day = [(from, &start), (to, &end)].into_iter();
        let by_day = by_day.filter(|(moment, _)| matches!(moment, Some(Moment::TimeOfDay(_))));
        let times = by_day.flat_map(|(_, crossings)| &crossings.0);
        let distance = (times.clone().min().zip(times.max())).map_or(0, |(first, last)| {
            (first - Instant::from(run.end)).max(Instant::from(run.start) - last)
        });
        Some((distance.max(0), start, end))
    };
    let candidates = runs.iter().flat_map(|run| {
        let end = Timestamp::from_nanosecond(run.end.into()).unwrap_or_default();
        let day = zone.to_datetime(end).date();
        let days = [day.yesterday().ok(), Some(day), day.tomorrow().ok()];
        days.into_iter().filter_map(|day| on(day?, run))
    });
    let best = candidates.max_by_key(|(distance, start, end)| (-distance, start.0[0], end.0[0]));
    best.map_or(Vec::new(), |(_, start, end)| between(&start, &end))
}

fn between(start: &Crossings, end: &Crossings) -> Vec<Range<Instant>> {
    let mut edges = [&start.0[..], &end.0].concat();
    edges.sort_unstable();
    edges.dedup();
    let stretches = edges.windows(2).map(|pair| pair[0]..pair[1]);
    let is_between = |time| start.is_passed_at(time) && !end.is_passed_at(time);
    stretches.filter(|part| is_between(part.start)).collect()
}

fn clamp(time: Instant) -> u64 {
    time.clamp(0, u64::MAX.into()) as u64
}
