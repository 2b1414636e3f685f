//! The image summary as text.

use std::io::{self, Write};

use analysis::view::Summary;
use analysis::{Column, ColumnCounts, Dimension, NamedImage};

use super::number::percent;
use super::style::{Style, printable};

const TITLE_WIDTH: usize = 17;

pub fn summary(
    out: &mut dyn Write,
    summary: &Summary,
    columns: &[Column],
    dimension: Dimension,
    style: &Style,
) -> io::Result<()> {
    let titles = [
        columns.iter().map(|c| title(&c.title(dimension))).collect(),
        "  samples|      %|".repeat(columns.len()),
        "-".repeat((TITLE_WIDTH + 1) * columns.len()),
    ];
    let write_titles = |out: &mut dyn Write, indent| {
        let mut shown = titles.iter().filter(|_| style.titles);
        shown.try_for_each(|line| writeln!(out, "{indent}{line}"))
    };
    let write_row =
        |out: &mut dyn Write, name: &NamedImage, counts: &ColumnCounts, totals: &ColumnCounts| {
            for column in 0..columns.len() {
                let count = counts.get(column);
                write!(out, "{count:9} {} ", percent(count, totals.get(column)))?;
            }
            writeln!(out, "{}", style.file_name(&name.recorded))
        };

    write_titles(out, "")?;
    for app in &summary.applications {
        write_row(out, app.name, &app.counts, &summary.totals)?;
        if !app.has_dependents() {
            continue;
        }
        write_titles(out, "\t")?;
        let totals = if style.global_percent {
            &summary.totals
        } else {
            &app.counts
        };
        for (image, counts) in &app.images {
            write!(out, "\t")?;
            write_row(out, image, counts, totals)?;
        }
    }
    Ok(())
}

fn title(text: &str) -> String {
    match printable(text) {
        text if text.len() > TITLE_WIDTH => format!("{text:.0$}...|", TITLE_WIDTH - 3),
        text => format!("{text:>TITLE_WIDTH$}|"),
    }
}
