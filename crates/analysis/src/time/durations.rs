//! Lengths of time with their units, as a report prints them and as `latency:` takes them.

use std::ops::Range;

use super::moment::nanoseconds;

/// `nanoseconds` to three digits, as in `850ns`, `1.25ms` or `312s`.
pub fn duration(nanoseconds: u64) -> String {
    let mut value = nanoseconds as f64;
    let mut unit = "ns";
    for larger in ["us", "ms", "s"] {
        if value >= 999.5 {
            (value, unit) = (value / 1000.0, larger);
        }
    }
    let decimals = match value {
        _ if unit == "ns" => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}{unit}")
}

/// The nanoseconds of `FROM..TO`, of which either may be left out, or what is wrong with it.
pub(crate) fn parse_durations(text: &str) -> Result<Range<u64>, String> {
    let ends = text.split_once("..").filter(|_| !text.contains("..."));
    let (from, to) = ends.ok_or("it needs two dots between its ends")?;
    let end = |end: &str, if_open: u64| match end {
        "" => Ok(if_open),
        "0" => Ok(0),
        // A bare number would be seconds to `time:`, and is seldom meant so of a call.
        _ => (nanoseconds(end).filter(|_| end.ends_with(char::is_alphabetic)))
            .map(|length| length.try_into().unwrap_or(u64::MAX))
            .ok_or_else(|| format!("\"{end}\" is not a number with ns, us, ms, s or m")),
    };
    let range = end(from, 0)?..end(to, u64::MAX)?;
    match range.is_empty() {
        true => Err("it does not end after it starts".to_owned()),
        false => Ok(range),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_three_digits_in_any_unit() {
        let texts = [0, 999, 1000, 9_996, 999_600, 181_400_000, 4_321_000_000_000].map(duration);
        let expected = [
            "0ns", "999ns", "1.00us", "10.0us", "1.00ms", "181ms", "4321s",
        ];
        assert_eq!(texts, expected);
    }

    #[test]
    fn a_range_takes_units_and_open_ends() {
        assert_eq!(parse_durations("5ms.."), Ok(5_000_000..u64::MAX));
        assert_eq!(parse_durations("..1.2µs"), Ok(0..1200));
        assert_eq!(parse_durations("900ns..1m"), Ok(900..60_000_000_000));
        for wrong in [
            "5ms",
            "5..",
            "2s..1s",
            "1ms...2ms",
            "ms..",
            "-1s..",
            "1e3s..",
        ] {
            assert!(parse_durations(wrong).is_err(), "{wrong}");
        }
    }
}
