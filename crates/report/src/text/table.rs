//! Symbol lists, details and call graphs as text. They share one set of fields.

use std::io::{self, Write};

use profile::LinkAddr;
use symbols::SourceLine;

use super::number::{self, growth, percent};
use super::{Style, printable};
use crate::view::{CallGraph, Change, Neighbours, Row, SymbolList};
use crate::{Counts, Function, ImageName};

pub fn symbols(
    out: &mut dyn Write,
    list: &SymbolList,
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let mut table = Table::new(out, list.rows.iter(), list.has_several_apps, columns, style)?;
    let mut sums = Counts::default();
    for row in &list.rows {
        table.write(&Line::of(row, &list.totals), &mut sums)?;
        let totals = if style.global_percent {
            &list.totals
        } else {
            &row.counts
        };
        let mut sums = Counts::default();
        for detail in &row.details {
            let subject = Subject::Address(detail.address, detail.line.as_ref());
            table.write(&Line::nested(subject, &detail.counts, totals), &mut sums)?;
        }
    }
    Ok(())
}

pub fn call_graph(
    out: &mut dyn Write,
    graph: &CallGraph,
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let rule = "-".repeat(79);
    let rows = graph.entries.iter().map(|entry| &entry.row);
    let mut table = Table::new(out, rows, graph.has_several_apps, columns, style)?;
    let write_neighbours = |table: &mut Table, neighbours: &Neighbours| {
        let totals = if style.global_percent {
            &graph.totals
        } else {
            &neighbours.totals
        };
        let mut sums = Counts::default();
        neighbours.lines.iter().try_for_each(|line| {
            let suffix = if line.is_self { " [self]" } else { "" };
            let subject = Subject::Function(line.function, line.app, suffix);
            table.write(&Line::nested(subject, &line.counts, totals), &mut sums)
        })
    };
    writeln!(table.out, "{rule}")?;
    let mut sums = Counts::default();
    for entry in &graph.entries {
        write_neighbours(&mut table, &entry.callers)?;
        table.write(&Line::of(&entry.row, &graph.totals), &mut sums)?;
        write_neighbours(&mut table, &entry.callees)?;
        writeln!(table.out, "{rule}")?;
    }
    Ok(())
}

/// Those with a number are repeated for each column.
#[derive(Clone, Copy)]
enum Field {
    Address,
    Samples(usize),
    SamplesSoFar(usize),
    Percent(usize),
    PercentSoFar(usize),
    Inclusive(usize),
    InclusivePercent(usize),
    Growth(usize),
    Position,
    Image,
    App,
    Symbol,
}

impl Field {
    fn title_and_width(self) -> (&'static str, usize) {
        match self {
            Self::Address => ("vma", 9),
            Self::Samples(_) => ("samples", 9),
            Self::SamplesSoFar(_) => ("cum. samples", 14),
            Self::Percent(_) => ("%", 9),
            Self::PercentSoFar(_) => ("cum. %", 11),
            Self::Inclusive(_) => ("incl. samples", 15),
            Self::InclusivePercent(_) => ("incl. %", 11),
            Self::Growth(_) => ("diff %", 10),
            Self::Position => ("linenr info", 28),
            Self::Image => ("image name", 25),
            Self::App => ("app name", 25),
            Self::Symbol => ("symbol name", 0),
        }
    }
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    /// In an application, with a suffix for its name.
    Function(&'a Function<'a>, &'a ImageName, &'a str),
    Address(LinkAddr, Option<&'a SourceLine>),
}

struct Line<'a> {
    subject: Subject<'a>,
    counts: &'a Counts,
    totals: &'a Counts,
    /// Absent for the lines that are nested under a row.
    row: Option<&'a Row<'a>>,
}

impl<'a> Line<'a> {
    fn of(row: &'a Row<'a>, totals: &'a Counts) -> Self {
        let subject = Subject::Function(row.function, row.app, "");
        Self {
            row: Some(row),
            ..Self::nested(subject, &row.counts, totals)
        }
    }

    fn nested(subject: Subject<'a>, counts: &'a Counts, totals: &'a Counts) -> Self {
        Self {
            subject,
            counts,
            totals,
            row: None,
        }
    }

    fn change(&self) -> Option<&Change> {
        self.row?.change.as_ref()
    }

    fn has_samples(&self, column: usize) -> bool {
        self.inclusive(column).unwrap_or(self.counts.get(column)) > 0
    }

    fn inclusive(&self, column: usize) -> Option<u64> {
        Some(self.row?.inclusive.as_ref()?.get(column))
    }
}

struct Table<'o> {
    out: &'o mut dyn Write,
    fields: Vec<Field>,
    style: Style,
    wide_addresses: bool,
}

impl<'o> Table<'o> {
    /// Chooses the fields that `rows` need, and writes their titles.
    fn new<'a>(
        out: &'o mut dyn Write,
        rows: impl Iterator<Item = &'a Row<'a>> + Clone,
        has_several_apps: bool,
        columns: usize,
        style: &Style,
    ) -> io::Result<Self> {
        let inclusive = rows.clone().any(|row| row.inclusive.is_some());
        let compared = rows.clone().any(|row| row.change.is_some());
        let mut fields = vec![(Field::Address, style.address)];
        for column in 0..columns {
            fields.extend([
                (Field::Samples(column), true),
                (Field::SamplesSoFar(column), style.accumulated),
                (Field::Percent(column), true),
                (Field::PercentSoFar(column), style.accumulated),
                (Field::Inclusive(column), inclusive),
                (Field::InclusivePercent(column), inclusive),
                (Field::Growth(column), compared),
            ]);
        }
        fields.extend([
            (Field::Position, style.debug_info),
            (Field::Image, rows.clone().any(Row::needs_image_name)),
            (Field::App, has_several_apps),
            (Field::Symbol, true),
        ]);
        let table = Self {
            out,
            fields: fields
                .into_iter()
                .filter_map(|(f, shown)| shown.then_some(f))
                .collect(),
            style: *style,
            wide_addresses: number::has_wide_addresses(rows.map(|row| row.function)),
        };
        if style.titles {
            let titles = table.lay_out("", |field| Some(field.title_and_width().0.to_owned()));
            writeln!(table.out, "{titles}")?;
        }
        Ok(table)
    }

    /// Writes `line`, after adding it to the running `sums`.
    fn write(&mut self, line: &Line, sums: &mut Counts) -> io::Result<()> {
        if self.style.accumulated && line.change() != Some(&Change::Removed) {
            sums.add_all(line.counts);
        }
        let indent = if line.row.is_some() { "" } else { "  " };
        let text = self.lay_out(indent, |field| self.text(field, line, sums));
        writeln!(self.out, "{text}")
    }

    /// Pads each field but the last one that has any text.
    fn lay_out(&self, indent: &str, text: impl Fn(Field) -> Option<String>) -> String {
        let mut line = indent.to_owned();
        let mut padding = 0;
        for &field in &self.fields {
            let (_, width) = field.title_and_width();
            let Some(text) = text(field) else {
                padding += width;
                continue;
            };
            line.extend(std::iter::repeat_n(' ', padding));
            line += &text;
            padding = width.saturating_sub(text.len()).max(1);
        }
        line
    }

    fn text(&self, field: Field, line: &Line, sums: &Counts) -> Option<String> {
        use Field::*;
        let of_total = |count, column| percent(count, line.totals.get(column));
        Some(match (field, line.subject) {
            (SamplesSoFar(c) | Percent(c) | PercentSoFar(c) | InclusivePercent(c), _)
                if line.change() == Some(&Change::Removed) && line.has_samples(c) =>
            {
                "---".to_owned()
            }
            (Samples(column), _) => line.counts.get(column).to_string(),
            (SamplesSoFar(column), _) => sums.get(column).to_string(),
            (Percent(column), _) => of_total(line.counts.get(column), column),
            (PercentSoFar(column), _) => of_total(sums.get(column), column),
            (Inclusive(column), _) => line.inclusive(column)?.to_string(),
            (InclusivePercent(column), _) => of_total(line.inclusive(column)?, column),
            (Growth(column), _) => match line.change()? {
                Change::Added | Change::Removed if !line.has_samples(column) => growth(0.0),
                Change::Added => "+++".to_owned(),
                Change::Removed => "---".to_owned(),
                Change::Grew(fractions) => growth(fractions[column]),
            },
            (Address, Subject::Address(address, _)) => {
                number::address(address, self.wide_addresses)
            }
            (Address, Subject::Function(function, ..)) => {
                number::address(function.symbol.address, self.wide_addresses)
            }
            (Position, Subject::Address(_, at)) => self.position(at),
            (Position, Subject::Function(function, ..)) => self.position(function.line()),
            (Image | App | Symbol, Subject::Address(..)) => return None,
            (Image, Subject::Function(function, ..)) => {
                let name = self.style.file_name(&function.image_name.resolved);
                name + &function
                    .build
                    .map_or(String::new(), |n| format!("(build-{n})"))
            }
            (App, Subject::Function(_, app, _)) => self.style.file_name(&app.resolved),
            (Symbol, Subject::Function(function, _, suffix)) => printable(function.name()) + suffix,
        })
    }

    fn position(&self, at: Option<&SourceLine>) -> String {
        match at {
            Some(at) => format!("{}:{}", self.style.file_name(&at.file), at.line),
            None => "(no location information)".to_owned(),
        }
    }
}
