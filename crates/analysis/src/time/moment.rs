//! One end of the value of `time:`.

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

/// Nanoseconds since 1970. What a user types may lie before that, or centuries after it.
pub(super) type Instant = i128;

const SECOND: Instant = 1_000_000_000;
const DAY: Instant = 24 * 3600 * SECOND;
/// A unit comes before those that its name ends with.
const UNITS: [(&str, Instant); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", DAY),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Moment {
    AfterStart(Instant),
    BeforeEnd(Instant),
    /// A local time, of a day that the runs decide.
    TimeOfDay(Time),
    Local(DateTime),
    Exact(Instant),
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(distance) = text.strip_prefix('-') {
            return nanoseconds(distance).map(Self::BeforeEnd);
        }
        if let Some(distance) = nanoseconds(text) {
            return Some(Self::AfterStart(distance));
        }
        // jiff would drop a zone's name in brackets without a word.
        if text.contains('-') && !text.contains('[') {
            let exact = text.parse().ok().map(Timestamp::as_nanosecond);
            return (exact.map(Self::Exact)).or_else(|| text.parse().ok().map(Self::Local));
        }
        // jiff would also drop an offset here, and take `0300` for a time.
        let is_plain = text
            .bytes()
            .all(|b| b.is_ascii_digit() || b":.".contains(&b));
        let padding = if text.find(':')? == 1 { "0" } else { "" };
        let time = format!("{padding}{text}").parse().ok();
        time.filter(|_| is_plain).map(Self::TimeOfDay)
    }

    /// Whether `self` is known not to come before `other`, whatever was recorded.
    pub fn is_not_before(self, other: Self) -> bool {
        match (self, other) {
            (Self::AfterStart(a), Self::AfterStart(b)) | (Self::Exact(a), Self::Exact(b)) => a >= b,
            (Self::BeforeEnd(a), Self::BeforeEnd(b)) => a <= b,
            (Self::Local(a), Self::Local(b)) => a >= b,
            // 23:50..00:10 passes midnight, but 03:10..03:00 is a slip.
            (Self::TimeOfDay(a), Self::TimeOfDay(b)) => {
                (0..DAY / 2).contains(&a.duration_since(b).as_nanos())
            }
            _ => false,
        }
    }
}

/// The instants, in ascending order, at which the clock passes a moment. There are three in the
/// hour that occurs twice in autumn: the clock reaches the moment, is set back, and reaches it again.
#[derive(Clone, Debug)]
pub(super) struct Crossings(pub Vec<Instant>);

impl Crossings {
    pub fn of_local(time: DateTime, zone: &TimeZone) -> Option<Self> {
        let candidates = zone.to_ambiguous_timestamp(time);
        let (earlier, later) = (candidates.earlier().ok()?, candidates.later().ok()?);
        let change = || Some(zone.following(earlier).next()?.timestamp());
        let instants = if earlier == later {
            vec![earlier]
        } else if zone.to_datetime(earlier) == time {
            vec![earlier, change()?, later]
        } else {
            // In spring the clock jumps over the time.
            vec![change()?]
        };
        Some(Self(instants.iter().map(|t| t.as_nanosecond()).collect()))
    }

    /// Whether the clock shows the moment or a later one at `time`.
    pub fn is_passed_at(&self, time: Instant) -> bool {
        self.0.partition_point(|&crossing| crossing <= time) % 2 == 1
    }
}

/// The length of a number of seconds, or of the unit whose name follows the number.
pub(super) fn nanoseconds(text: &str) -> Option<Instant> {
    let with_unit = |&(name, length): &(&str, _)| Some((text.strip_suffix(name)?, length));
    let (number, unit) = UNITS.iter().find_map(with_unit).unwrap_or((text, SECOND));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    if digits.peek().is_none() || !digits.all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let whole: u64 = format!("0{whole}").parse().ok()?;
    let fraction: Instant = format!("{fraction:0<9.9}").parse().ok()?;
    Some(Instant::from(whole) * unit + fraction * unit / SECOND)
}
