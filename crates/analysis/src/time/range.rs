//! The value of `time:`, and the slices that it chooses.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use profile::Profile;

use super::window::{TimeWindow, middle, seconds};
use crate::NarrowingError;

/// Nanoseconds since 1970. What a user types may lie before that, or centuries after it.
type Instant = i128;

const SECOND: Instant = 1_000_000_000;
const DAY: Instant = 24 * 3600 * SECOND;
const BACKWARDS: &str = "it does not end after it starts";

#[derive(Debug)]
pub(crate) struct TimeRange {
    typed: String,
    from: Option<Moment>,
    to: Option<Moment>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    AfterStart(Instant),
    BeforeEnd(Instant),
    /// A local time, of a day that the runs decide.
    Clock(Time),
    Exact(Instant),
}

impl TimeRange {
    pub fn parse(typed: &str) -> Result<Self, NarrowingError> {
        let bad = |cause: &str| NarrowingError::BadRange {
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
        use Moment::{AfterStart, BeforeEnd, Clock, Exact};
        let is_backwards = match from.zip(to) {
            Some((AfterStart(a), AfterStart(b)) | (Exact(a), Exact(b))) => a >= b,
            Some((BeforeEnd(a), BeforeEnd(b))) => a <= b,
            // 23:50..00:10 passes midnight, but 03:10..03:00 is a slip.
            Some((Clock(a), Clock(b))) => (0..DAY / 2).contains(&(of_day(a) - of_day(b))),
            _ => false,
        };
        if is_backwards {
            return Err(bad(BACKWARDS));
        }
        let typed = typed.to_owned();
        Ok(Self { typed, from, to })
    }

    /// The range with only the ends that are times of day or dates, if it has any.
    pub fn by_clock(&self) -> Option<Self> {
        let is_by_clock = |end: &Moment| matches!(end, Moment::Clock(_) | Moment::Exact(_));
        let [from, to] = [self.from, self.to].map(|end| end.filter(is_by_clock));
        let typed = self.typed.clone();
        from.or(to).map(|_| Self { typed, from, to })
    }

    /// The times that it stands for in one long recording.
    pub fn within(&self, recorded: &Range<u64>) -> Range<u64> {
        let asked = self.resolve(recorded, std::iter::empty());
        clamp(asked.start)..clamp(asked.end)
    }

    /// The error for a range in which none of the sessions of a long recording lies.
    pub fn misses(&self, recorded: Range<u64>) -> NarrowingError {
        let [first, last] = [recorded.start, recorded.end].map(|time| {
            let time = Timestamp::from_nanosecond(time.into()).unwrap_or_default();
            TimeZone::system()
                .to_datetime(time)
                .strftime("%Y-%m-%dT%H:%M:%S")
        });
        let cause = format!("no session has any of that time. They reach from {first} to {last}");
        let range = self.typed.clone();
        NarrowingError::EmptyRange { range, cause }
    }

    /// The times in which the middle of a chosen slice lies, and those that the slices then cover.
    pub fn choose(
        &self,
        profiles: &[&Profile],
    ) -> Result<(Range<u64>, TimeWindow), NarrowingError> {
        let whole = TimeWindow::whole(profiles);
        let runs = profiles.iter().flat_map(|profile| &profile.runs);
        let asked = self.resolve(&whole.recorded, runs.map(|run| run.started..run.ended));
        let times = clamp(asked.start)..clamp(asked.end);
        let spans = (profiles.iter()).flat_map(|p| p.slices().flatten().map(|s| p.span_of(s)));
        let overlaps = |span: &Range<u64>| span.start < times.end && times.start < span.end;
        let (chosen, cut): (Vec<_>, Vec<_>) =
            (spans.filter(overlaps)).partition(|span| times.contains(&middle(span)));
        if chosen.is_empty() {
            let cause = match cut.first() {
                _ if asked.is_empty() => format!("{BACKWARDS}, in the recording of {whole}"),
                Some(span) => format!(
                    "it holds the middle of no slice. Widen it: the slices there are {} s long",
                    seconds(span.end - span.start)
                ),
                None if overlaps(&whole.recorded) => {
                    format!("nothing was sampled then, in the recording of {whole}")
                }
                None => format!("it lies outside the recording, which covers {whole}"),
            };
            let range = self.typed.clone();
            return Err(NarrowingError::EmptyRange { range, cause });
        }

        // A time without any slice was idle, and counts as covered.
        let (mut start, mut end) = (
            times.start.max(whole.recorded.start),
            times.end.min(whole.recorded.end),
        );
        for span in cut {
            match middle(&span) < times.start {
                true => start = start.max(span.end),
                false => end = end.min(span.start),
            }
        }
        for span in chosen {
            (start, end) = (start.min(span.start), end.max(span.end));
        }
        let covered = start..end;
        Ok((times, TimeWindow { covered, ..whole }))
    }

    /// A time of day is on the day that brings it closest to a run, and on the latest of those.
    fn resolve(
        &self,
        recorded: &Range<u64>,
        runs: impl Iterator<Item = Range<u64>>,
    ) -> Range<Instant> {
        let zone = TimeZone::system();
        let at = |moment, day: Date| match moment {
            Moment::AfterStart(distance) => Some(Instant::from(recorded.start) + distance),
            Moment::BeforeEnd(distance) => Some(Instant::from(recorded.end) - distance),
            Moment::Clock(time) => local(day.to_datetime(time), &zone),
            Moment::Exact(time) => Some(time),
        };
        let passes_midnight = matches!(
            (self.from, self.to),
            (Some(Moment::Clock(from)), Some(Moment::Clock(to))) if to < from
        );
        let on = |day: Date, run: &Range<u64>| {
            let last_day = day.tomorrow().ok().filter(|_| passes_midnight);
            let (mut range, mut clock_times) = (Instant::MIN..Instant::MAX, Vec::new());
            for (moment, day, end) in [
                (self.from, day, &mut range.start),
                (self.to, last_day.unwrap_or(day), &mut range.end),
            ] {
                let Some(moment) = moment else { continue };
                *end = at(moment, day)?;
                clock_times.extend(matches!(moment, Moment::Clock(_)).then_some(*end));
            }
            let (first, last) = (clock_times.first(), clock_times.last());
            let distance = first.zip(last).map_or(0, |(first, last)| {
                (first - Instant::from(run.end)).max(Instant::from(run.start) - last)
            });
            Some((distance.max(0), range))
        };
        let mut runs = Vec::from_iter(runs);
        runs.extend(runs.is_empty().then(|| recorded.clone()));
        let candidates = runs.iter().flat_map(|run| {
            let end = Timestamp::from_nanosecond(run.end.into()).unwrap_or_default();
            let day = zone.to_datetime(end).date();
            let days = [day.yesterday().ok(), Some(day), day.tomorrow().ok()];
            days.into_iter().filter_map(|day| on(day?, run))
        });
        let best = candidates.max_by_key(|(distance, range)| (-distance, range.start, range.end));
        best.map_or(0..0, |(_, range)| range)
    }
}

impl Moment {
    fn parse(text: &str) -> Option<Self> {
        if let Some(distance) = text.strip_prefix('-') {
            return nanoseconds(distance).map(Self::BeforeEnd);
        }
        if let Some(distance) = nanoseconds(text) {
            return Some(Self::AfterStart(distance));
        }
        // jiff would drop a zone's name in brackets without a word.
        if text.contains('-') && !text.contains('[') {
            let exact = text.parse().ok().map(Timestamp::as_nanosecond);
            let exact = exact.or_else(|| local(text.parse().ok()?, &TimeZone::system()));
            return exact.map(Self::Exact);
        }
        // It would also drop an offset here, and take `0300` for a time.
        let is_plain = text
            .bytes()
            .all(|b| b.is_ascii_digit() || b":.".contains(&b));
        let padding = if text.find(':')? == 1 { "0" } else { "" };
        let time = format!("{padding}{text}").parse().ok();
        time.filter(|_| is_plain).map(Self::Clock)
    }
}

fn clamp(time: Instant) -> u64 {
    time.clamp(0, u64::MAX.into()) as u64
}

fn nanoseconds(seconds: &str) -> Option<Instant> {
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    if digits.peek().is_none() || !digits.all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let whole: u64 = format!("0{whole}").parse().ok()?;
    let fraction: Instant = format!("{fraction:0<9.9}").parse().ok()?;
    Some(Instant::from(whole) * SECOND + fraction)
}

fn local(time: DateTime, zone: &TimeZone) -> Option<Instant> {
    zone.to_timestamp(time).ok().map(Timestamp::as_nanosecond)
}

fn of_day(time: Time) -> Instant {
    let minutes = Instant::from(time.hour()) * 60 + Instant::from(time.minute());
    (minutes * 60 + Instant::from(time.second())) * SECOND + Instant::from(time.subsec_nanosecond())
}
