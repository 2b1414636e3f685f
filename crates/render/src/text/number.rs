//! Numbers, as C's `printf` formats them in OProfile's reports.

use analysis::{ResolvedFunction, share};
use profile::LinkAddr;

/// `count` as a percentage of `total`, in seven characters.
pub(super) fn percent(count: u64, total: u64) -> String {
    let mut text = percentage(share(count, total), "");
    if text.starts_with("100.") {
        text.pop();
    }
    text
}

/// `fraction` as a percentage with its sign.
pub(super) fn growth(fraction: f64) -> String {
    percentage(fraction, if fraction > 0.0 { "+" } else { "" })
}

fn percentage(fraction: f64, sign: &str) -> String {
    let value = fraction * 100.0;
    let digits = if value == 0.0 {
        "0".to_owned()
    } else if let Some(units) = ten_thousandths(value).filter(|_| value > 0.001) {
        let width = if sign.is_empty() { 2 } else { 1 };
        return format!("{sign}{:width$}.{:04}", units / 10_000, units % 10_000);
    } else if value.abs() > 0.001 {
        format!("{sign}{value:.4}")
    } else {
        let (mantissa, exponent) = scientific(value, 1);
        format!("{sign}{mantissa}e{exponent:+03}")
    };
    format!("{digits:>7}")
}

/// `value` rounded to four decimals, unless it is so large or so near a tie that only the exact and much
/// slower way can tell.
fn ten_thousandths(value: f64) -> Option<u32> {
    let scaled = value * 1e4;
    let rounded = (scaled + 0.5) as u32;
    (scaled < 1e8 && (scaled - f64::from(rounded)).abs() < 0.499).then_some(rounded)
}

/// `value` in six significant digits, with or without trailing zeros: `%#g` or `%g`.
pub fn significant(value: f64, zeros: bool) -> String {
    let (mantissa, exponent) = scientific(value, 5);
    let (digits, suffix) = match usize::try_from(5 - exponent) {
        Ok(decimals) if exponent >= -4 => (format!("{value:.decimals$}"), String::new()),
        _ => (mantissa, format!("e{exponent:+03}")),
    };
    match digits.contains('.') && !zeros {
        true => {
            digits
                .trim_end_matches('0')
                .trim_end_matches('.')
                .to_owned()
                + &suffix
        }
        false => digits + &suffix,
    }
}

fn scientific(value: f64, decimals: usize) -> (String, i32) {
    let text = format!("{value:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

/// Whether a report that lists `functions` prints its addresses in 16 digits.
pub(crate) fn has_wide_addresses<'a>(
    mut functions: impl Iterator<Item = &'a ResolvedFunction<'a>>,
) -> bool {
    functions.any(|function| function.symbol.address.0 > u32::MAX.into())
}

pub(crate) fn address(address: LinkAddr, wide: bool) -> String {
    format!("{:01$x}", address.0, if wide { 16 } else { 8 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_keep_their_width() {
        let texts = [
            (0, 5),
            (5, 0),
            (1, 3),
            (1, 40),
            (7, 7),
            (1, 200_000),
            (u64::MAX, u64::MAX),
        ]
        .map(|(count, total)| percent(count, total));
        let expected = [
            "      0", "      0", "33.3333", " 2.5000", "100.000", "5.0e-04", "100.000",
        ];
        assert_eq!(texts, expected);
        let growths = [0.5, -0.025, 0.0, 1.0].map(growth);
        assert_eq!(growths, ["+50.0000", "-2.5000", "      0", "+100.0000"]);
    }

    #[test]
    fn percentages_are_rounded_exactly() {
        for (count, total) in (1..20_000).flat_map(|count| [(count, 20_011), (count, 80_000)]) {
            let value = share(count, total) * 100.0;
            assert_eq!(percent(count, total), format!("{value:7.4}"));
            assert_eq!(growth(share(count, total)), format!("{value:+7.4}"));
        }
    }

    #[test]
    fn six_significant_digits() {
        let texts = [2596.124, 2400.0, 8.5, 0.00001, 1234567.0].map(|v| significant(v, false));
        assert_eq!(texts, ["2596.12", "2400", "8.5", "1e-05", "1.23457e+06"]);
        assert_eq!(
            [2000.0, 0.0].map(|v| significant(v, true)),
            ["2000.00", "0.00000"]
        );
    }
}
