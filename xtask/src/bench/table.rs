//! The rows that the benchmark prints.

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
    Percent,
    PerSecond,
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value.abs() < 1e-4 => format!("{:.0} ns", value * 1e9),
            Self::Seconds if value.abs() < 0.02 => format!("{:.1} ms", value * 1e3),
            Self::Seconds if value < 1.0 => format!("{:.0} ms", value * 1e3),
            Self::Seconds => format!("{value:.2} s"),
            Self::Bytes if value < 1e3 => format!("{value:.2} bytes"),
            Self::Bytes if value < 1e6 => format!("{:.1} kB", value / 1e3),
            Self::Bytes => format!("{:.1} MB", value / 1e6),
            Self::Count => format!("{value:.0}"),
            Self::Percent => format!("{:.2}%", value * 100.0),
            Self::PerSecond if value < 1e6 => format!("{:.0} thousand/s", value / 1e3),
            Self::PerSecond => format!("{:.1} million/s", value / 1e6),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is only for information.
    Unset,
}

/// Prints one row: our figure, and its ratio to `base`, which is that of `name`.
pub fn row(work: &str, unit: Unit, ours: f64, (name, base): (&str, f64), target: Goal) {
    let ratio = ours / base;
    let (target, met) = match target {
        Goal::AtMost(limit) => (format!("≤ {limit}"), ours <= limit * base),
        Goal::AtLeast(limit) => (format!("≥ {limit}"), ours >= limit * base),
        Goal::Unset => (String::new(), true),
    };
    let (ours, base, missed) = (
        unit.show(ours),
        unit.show(base),
        if met { "" } else { ", **missed**" },
    );
    let digits = if ratio < 0.01 { 4 } else { 2 };
    let ratio = match ratio.is_finite() {
        true => format!("{ratio:.digits$}"),
        false => String::new(),
    };
    println!("| {work} | {ours} | {name}: {base} | {ratio} | {target}{missed} |");
}
