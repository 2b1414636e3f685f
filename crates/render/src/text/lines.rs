//! The fields of a line about a function or an address, and their layout.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, Write};

use analysis::view::{ShareChange, SymbolRow};
use analysis::{ColumnCounts, NamedImage, ResolvedFunction};
use profile::LinkAddr;
use symbols::SourceLine;

use super::groups::GroupLabels;
use super::number::{self, growth, percent};
use super::style::Style;

/// A field of a line. The fields that hold a column's number are repeated for each column.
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
    /// [`GroupLabels`] pads this field's title and texts.
    Group,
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
            Self::Group => ("", 0),
            Self::Image => ("image name", 25),
            Self::App => ("app name", 25),
            Self::Symbol => ("symbol name", 0),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum LineTopic<'a> {
    /// A function, its application, and a suffix for the function's name.
    Function(&'a ResolvedFunction<'a>, &'a NamedImage, &'a str),
    Address(LinkAddr, Option<&'a SourceLine>),
}

pub(super) struct TableLine<'a> {
    subject: LineTopic<'a>,
    counts: &'a ColumnCounts,
    totals: &'a ColumnCounts,
    /// The row that the line shows, or `None` for a line that is nested under a row.
    row: Option<&'a SymbolRow<'a>>,
}

impl<'a> TableLine<'a> {
    pub fn of(row: &'a SymbolRow<'a>, totals: &'a ColumnCounts) -> Self {
        let subject = LineTopic::Function(row.function, row.app, "");
        Self {
            row: Some(row),
            ..Self::nested(subject, &row.counts, totals)
        }
    }

    pub fn nested(
        subject: LineTopic<'a>,
        counts: &'a ColumnCounts,
        totals: &'a ColumnCounts,
    ) -> Self {
        Self {
            subject,
            counts,
            totals,
            row: None,
        }
    }

    fn change(&self) -> Option<&ShareChange> {
        self.row?.change.as_ref()
    }

    /// The text of one of a column's fields.
    fn figure(&self, field: Field, sums: &ColumnCounts) -> Option<String> {
        use Field::*;
        let of_total = |count, column| percent(count, self.totals.get(column));
        Some(match field {
            SamplesSoFar(c) | Percent(c) | PercentSoFar(c) | InclusivePercent(c)
                if self.change() == Some(&ShareChange::Removed) && self.has_samples(c) =>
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
                ShareChange::Added | ShareChange::Removed if !self.has_samples(column) => {
                    growth(0.0)
                }
                ShareChange::Added => "+++".to_owned(),
                ShareChange::Removed => "---".to_owned(),
                ShareChange::Grew(fractions) => growth(fractions[column]),
            },
            Address | Position | Group | Image | App | Symbol => return None,
        })
    }

    fn has_samples(&self, column: usize) -> bool {
        self.inclusive(column).unwrap_or(self.counts.get(column)) > 0
    }

    fn inclusive(&self, column: usize) -> Option<u64> {
        Some(self.row?.inclusive.as_ref()?.get(column))
    }
}

pub(super) struct TableWriter<'o> {
    out: &'o mut dyn Write,
    /// A buffer that is reused for every line.
    line: Vec<u8>,
    fields: Vec<Field>,
    pub style: Style,
    wide_addresses: bool,
    /// The last count and total that were formatted, with their percentage. In a long table most rows
    /// have the count of the row before.
    last_percent: RefCell<((u64, u64), String)>,
    /// The text of the group's field in the lines that come next.
    group: String,
    group_labels: Option<GroupLabels>,
}

impl<'o> TableWriter<'o> {
    /// Chooses the fields that `rows` need, and writes their titles.
    pub fn new<'a>(
        out: &'o mut dyn Write,
        rows: impl Iterator<Item = &'a SymbolRow<'a>> + Clone,
        has_several_apps: bool,
        group_labels: Option<GroupLabels>,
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
            (Field::Group, group_labels.is_some()),
            (Field::Image, rows.clone().any(SymbolRow::needs_image_name)),
            (Field::App, has_several_apps),
            (Field::Symbol, true),
        ]);
        let mut table = Self {
            out,
            line: Vec::new(),
            last_percent: RefCell::new(((0, 0), percent(0, 0))),
            fields: fields
                .into_iter()
                .filter_map(|(f, shown)| shown.then_some(f))
                .collect(),
            style: *style,
            wide_addresses: number::has_wide_addresses(rows.map(|row| row.function)),
            group: group_labels
                .as_ref()
                .map(GroupLabels::title)
                .unwrap_or_default(),
            group_labels,
        };
        if style.titles {
            table.lay_out(0, |table, field| match field {
                Field::Group => Some(table.group.clone().into()),
                _ => Some(field.title_and_width().0.into()),
            })?;
        }
        Ok(table)
    }

    pub fn start_group(&mut self, group: &analysis::Group) {
        if let Some(labels) = &self.group_labels {
            self.group = labels.of(group);
        }
    }

    pub fn rule(&mut self) -> io::Result<()> {
        writeln!(self.out, "{:-<79}", "")
    }

    /// Writes `line`, after adding it to the running `sums`.
    pub fn write(&mut self, line: &TableLine, sums: &mut ColumnCounts) -> io::Result<()> {
        if self.style.accumulated && line.change() != Some(&ShareChange::Removed) {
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

    fn text<'a>(
        &self,
        field: Field,
        line: &TableLine<'a>,
        sums: &ColumnCounts,
    ) -> Option<Cow<'a, str>> {
        use Field::{Address, App, Group, Image, Position, Symbol};
        let (address, function) = match line.subject {
            LineTopic::Address(address, _) => (address, None),
            LineTopic::Function(function, ..) => (function.symbol.address, Some(function)),
        };
        Some(match (field, line.subject) {
            (Address, _) => number::address(address, self.wide_addresses).into(),
            (Position, LineTopic::Address(_, at)) => self.position(at),
            (Position, _) => self.position(function?.line()),
            (Group, LineTopic::Function(..)) => self.group.clone().into(),
            (Image, _) => {
                let name = self.style.file_name(&function?.image_name.resolved);
                match function?.build {
                    Some(rank) => format!("{name}(build-{rank})").into(),
                    None => name,
                }
            }
            (App, LineTopic::Function(_, app, _)) => self.style.file_name(&app.resolved),
            (Symbol, LineTopic::Function(function, _, suffix)) => {
                match profile::printable(function.name()) {
                    name if suffix.is_empty() => name,
                    name => name + suffix,
                }
            }
            (Field::Percent(column), _) if line.change().is_none() => {
                let share = (line.counts.get(column), line.totals.get(column));
                let mut last = self.last_percent.borrow_mut();
                if last.0 != share {
                    *last = (share, percent(share.0, share.1));
                }
                last.1.clone().into()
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
