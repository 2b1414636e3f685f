//! Groups as text: a row for each, which for intervals of time can be a histogram.

use std::io::{self, Write};

use analysis::view::{GroupRow, GroupSummary, ShareChange};
use analysis::{Clock, Column, ColumnCounts, Dimension, Group, is_wall_clock, seconds, share};
use profile::LabelKey;

use super::number::{growth, percent};
use super::style::Style;

const LONGEST_BAR: usize = 20;
/// A histogram cuts longer names of functions, since a line that wraps would break its shape.
const LONGEST_NAME: usize = 40;

/// Writes a row for each group. Intervals get their notable functions, and bars if `as_histogram`.
pub fn groups(
    out: &mut dyn Write,
    summary: &GroupSummary,
    by: Dimension,
    columns: &[Column],
    style: &Style,
    as_histogram: bool,
) -> io::Result<()> {
    let labels = GroupLabels::new(summary.rows.iter().map(|row| row.group), by, style);
    let is_compared = summary.rows.iter().any(|row| row.change.is_some());
    let is_time = by == Dimension::Time;
    let bar_width = if is_time && as_histogram {
        LONGEST_BAR + 2
    } else {
        0
    };
    let figures = |index: usize| {
        let shown = [
            (Figure::Samples, true),
            (Figure::SamplesSoFar, style.accumulated),
            (Figure::Percent, true),
            (Figure::PercentSoFar, style.accumulated),
            (Figure::Seconds, is_wall_clock(&columns[index].event)),
            (Figure::Growth, is_compared),
        ];
        (shown.into_iter()).filter_map(move |(figure, shown)| shown.then_some((figure, index)))
    };
    let figures = Vec::from_iter((0..columns.len()).flat_map(figures));
    let mut write = |texts: Vec<String>, label: String, bar: &str, functions: &str| {
        let widths = figures.iter().map(|(figure, _)| figure.title_and_width().1);
        let rest = format!("{label} {bar:bar_width$}{functions}");
        write_row(out, texts.into_iter().zip(widths), &rest)
    };

    if style.titles {
        let titles = figures
            .iter()
            .map(|(f, _)| f.title_and_width().0.to_owned());
        let functions = if is_time { "hottest function" } else { "" };
        write(titles.collect(), labels.title(), "", functions)?;
    }
    let highest = summary.rows.iter().map(|row| row.counts.get(0)).max();
    let mut sums = ColumnCounts::default();
    for row in &summary.rows {
        if row.change != Some(ShareChange::Removed) {
            sums.add_all(&row.counts);
        }
        let texts = (figures.iter()).map(|&(figure, index)| {
            figure.text(row, index, &columns[index], &sums, &summary.totals)
        });
        let bar = (bar_width > 0).then(|| bar(row.counts.get(0), highest.unwrap_or(0)));
        let bar = bar.unwrap_or_default();
        let functions = is_time.then(|| notable(row, as_histogram));
        let functions = functions.unwrap_or_default();
        write(texts.collect(), labels.of(row.group), &bar, &functions)?;
    }
    Ok(())
}

/// Writes each of `figures` in its width, and then `rest`.
pub(super) fn write_row(
    out: &mut dyn Write,
    figures: impl Iterator<Item = (String, usize)>,
    rest: &str,
) -> io::Result<()> {
    let padded = figures.map(|(text, width)| format!("{text:0$} ", width - 1));
    let line = String::from_iter(padded) + rest;
    writeln!(out, "{}", line.trim_end_matches(' '))
}

pub(super) fn bar(count: u64, highest: u64) -> String {
    "#".repeat((share(count, highest) * LONGEST_BAR as f64).ceil() as usize)
}

#[derive(Clone, Copy)]
enum Figure {
    Samples,
    SamplesSoFar,
    Percent,
    PercentSoFar,
    Seconds,
    Growth,
}

impl Figure {
    fn title_and_width(self) -> (&'static str, usize) {
        match self {
            Self::Samples => ("samples", 9),
            Self::SamplesSoFar => ("cum. samples", 14),
            Self::Percent => ("%", 9),
            Self::PercentSoFar => ("cum. %", 11),
            Self::Seconds => ("seconds", 10),
            Self::Growth => ("diff %", 10),
        }
    }

    fn text(
        self,
        row: &GroupRow,
        index: usize,
        column: &Column,
        sums: &ColumnCounts,
        totals: &ColumnCounts,
    ) -> String {
        let count = row.counts.get(index);
        match (self, &row.change) {
            (Self::Samples, _) => count.to_string(),
            (Self::Seconds, _) => seconds(count.saturating_mul(column.event.count)),
            (_, Some(ShareChange::Removed)) if count > 0 => "---".to_owned(),
            (Self::SamplesSoFar, _) => sums.get(index).to_string(),
            (Self::Percent, _) => percent(count, totals.get(index)),
            (Self::PercentSoFar, _) => percent(sums.get(index), totals.get(index)),
            (Self::Growth, Some(ShareChange::Grew(fractions))) => growth(fractions[index]),
            (Self::Growth, Some(ShareChange::Added)) if count > 0 => "+++".to_owned(),
            (Self::Growth, _) => growth(0.0),
        }
    }
}

fn notable(row: &GroupRow, cuts_names: bool) -> String {
    let texts = row.notable.iter().map(|(function, share)| {
        let name = profile::printable(function.name());
        match cuts_names && name.chars().count() > LONGEST_NAME {
            true => format!("{name:.0$}... ({1:.0}%)", LONGEST_NAME - 3, 100.0 * share),
            false => format!("{name} ({:.0}%)", 100.0 * share),
        }
    });
    Vec::from_iter(texts).join(", unusual: ")
}

/// The field that says which group a line is about. All its texts have one width.
pub(super) struct GroupLabels {
    by: Dimension,
    width: usize,
    clock: Option<Clock>,
}

impl GroupLabels {
    pub fn new<'a>(groups: impl Iterator<Item = &'a Group>, by: Dimension, style: &Style) -> Self {
        let bare = Self {
            by,
            width: 0,
            clock: style.clock,
        };
        let texts = groups.map(|group| bare.of(group)).chain([bare.title()]);
        let width = texts.map(|text| text.chars().count() + 1).max();
        Self {
            width: width.unwrap_or(0),
            ..bare
        }
    }

    fn time(&self, elapsed: u64) -> String {
        (self.clock).map_or_else(|| seconds(elapsed), |clock| clock.show(elapsed))
    }

    pub fn title(&self) -> String {
        let title = match self.by {
            Dimension::Process => "tgid     program",
            Dimension::Label(LabelKey::Pid) => "pid      program",
            Dimension::ThreadId => "tid      tgid     thread",
            by => by.name(),
        };
        format!("{title:0$}", self.width)
    }

    pub fn of(&self, group: &Group) -> String {
        let text = |name: &str| match name {
            "" => "[no name]".to_owned(),
            name => profile::printable(name).into_owned(),
        };
        let Some(key) = &group.key else {
            return String::new();
        };
        let (value, name) = (
            key.value.to_string(),
            text(group.name.as_deref().unwrap_or("")),
        );
        let process = key.process.map_or("all".to_owned(), |id| id.to_string());
        let label = match (self.by, key.elapsed()) {
            (_, Some(elapsed)) => {
                format!("{}..{}", self.time(elapsed.start), self.time(elapsed.end))
            }
            (Dimension::Process, _) => format!("{value:8} {name}"),
            (Dimension::Label(LabelKey::Pid), _) if group.name.is_some() => {
                format!("{value:8} {name}")
            }
            (Dimension::ThreadId, _) => format!("{value:8} {process:8} {name}"),
            _ => text(&value),
        };
        format!("{label:0$}", self.width)
    }
}
