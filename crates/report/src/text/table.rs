//! Symbol lists, details and call graphs as text. They share one set of fields.

use std::borrow::Cow;
use std::io::{self, Write};

use profile::LinkAddr;
use symbols::SourceLine;

use super::Style;
use super::number::{self, growth, percent};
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

    /// The text of one of a column's fields.
    fn figure(&self, field: Field, sums: &Counts) -> Option<String> {
        use Field::*;
        let of_total = |count, column| percent(count, self.totals.get(column));
        Some(match field {
            SamplesSoFar(c) | Percent(c) | PercentSoFar(c) | InclusivePercent(c)
                if self.change() == Some(&Change::Removed) && self.has_samples(c) =>
            {
                "---".to_owned()
            }
            Samples(column) => self.counts.get(column).to_string(),
            SamplesSoFar(column) => sums.get(column).to_string(),
            Percent(column) => of_total(self.counts.get(column), column),
            PercentSoFar(column) => of_total(sums.get(column), column),
            Inclusive(column) => self.inclusive(column)?.to_string(),
            InclusivePercent(column) => of_total(self.inclusive(column)?, column),
            Growth(column) => match self.change()? {
                Change::Added | Change::Removed if !self.has_samples(column) => growth(0.0),
                Change::Added => "+++".to_owned(),
                Change::Removed => "---".to_owned(),
                Change::Grew(fractions) => growth(fractions[column]),
            },
            Address | Position | Image | App | Symbol => return None,
        })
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
    /// Reused for every line.
    line: Vec<u8>,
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
        let mut table = Self {
            out,
            line: Vec::new(),
            fields: fields
                .into_iter()
                .filter_map(|(f, shown)| shown.then_some(f))
                .collect(),
            style: *style,
            wide_addresses: number::has_wide_addresses(rows.map(|row| row.function)),
        };
        if style.titles {
            table.lay_out(0, |_, field| Some(field.title_and_width().0.into()))?;
        }
        Ok(table)
    }

    /// Writes `line`, after adding it to the running `sums`.
    fn write(&mut self, line: &Line, sums: &mut Counts) -> io::Result<()> {
        if self.style.accumulated && line.change() != Some(&Change::Removed) {
            sums.add_all(line.counts);
        }
        let indent = if line.row.is_some() { 0 } else { 2 };
        self.lay_out(indent, |table, field| table.text(field, line, sums))
    }

    /// Writes a line, padding each field but the last one that has any text.
    fn lay_out<'t>(
        &mut self,
        indent: usize,
        text: impl Fn(&Self, Field) -> Option<Cow<'t, str>>,
    ) -> io::Result<()> {
        let mut line = std::mem::take(&mut self.line);
        line.clear();
        let mut padding = indent;
        for &field in &self.fields {
            let (_, width) = field.title_and_width();
            let Some(text) = text(self, field) else {
                padding += width;
                continue;
            };
            line.resize(line.len() + padding, b' ');
            line.extend(text.as_bytes());
            padding = width.saturating_sub(text.len()).max(1);
        }
        line.push(b'\n');
        self.line = line;
        self.out.write_all(&self.line)
    }

    fn text<'a>(&self, field: Field, line: &Line<'a>, sums: &Counts) -> Option<Cow<'a, str>> {
        use Field::{Address, App, Image, Position, Symbol};
        let (address, function) = match line.subject {
            Subject::Address(address, _) => (address, None),
            Subject::Function(function, ..) => (function.symbol.address, Some(function)),
        };
        Some(match (field, line.subject) {
            (Address, _) => number::address(address, self.wide_addresses).into(),
            (Position, Subject::Address(_, at)) => self.position(at),
            (Position, _) => self.position(function?.line()),
            (Image, _) => {
                let name = self.style.file_name(&function?.image_name.resolved);
                match function?.build {
                    Some(rank) => format!("{name}(build-{rank})").into(),
                    None => name,
                }
            }
            (App, Subject::Function(_, app, _)) => self.style.file_name(&app.resolved),
            (Symbol, Subject::Function(function, _, suffix)) => {
                match profile::printable(function.name()) {
                    name if suffix.is_empty() => name,
                    name => name + suffix,
                }
            }
            _ => line.figure(field, sums)?.into(),
        })
    }

    fn position(&self, at: Option<&SourceLine>) -> Cow<'static, str> {
        match at {
            Some(at) => format!("{}:{}", self.style.file_name(&at.file), at.line).into(),
            None => "(no location information)".into(),
        }
    }
}
