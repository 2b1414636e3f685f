//! Source and assembly with the samples of each line. The lines themselves pass through as bytes,
//! except to a terminal.

use std::io::{self, Write};

use analysis::ColumnCounts;
use analysis::view::{SourceCosts, SymbolRow};
use sources::{Assembly, LineKind, source_lines};

use super::number::percent;
use super::style::printable;

pub struct Annotator<'a> {
    /// The totals that percentages are relative to.
    pub totals: &'a ColumnCounts,
    pub columns: usize,
    /// The lines of the comment that says how the output was made.
    pub banner: Vec<String>,
    pub is_for_terminal: bool,
}

impl Annotator<'_> {
    pub fn banner(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "/* ")?;
        for line in &self.banner {
            writeln!(out, " * {}", printable(line))?;
        }
        writeln!(out, " */")
    }

    /// The comment with a file's total.
    pub fn file_block(&self, out: &mut dyn Write, file: &SourceCosts) -> io::Result<()> {
        let (name, counts) = (printable(&*file.name), self.counts(&file.counts));
        writeln!(
            out,
            "/* \n * Total samples for file : \"{name}\"\n * \n * {counts}\n */\n"
        )?;
        if let Some(unplaced) = file.lines.get(&0).filter(|line| !line.counts.is_zero()) {
            write!(
                out,
                "<credited to line zero> {}",
                self.prefix(&unplaced.counts)
            )?;
        }
        writeln!(out)
    }

    /// The lines of `text`, or without it the totals of the file's functions.
    pub fn source(
        &self,
        out: &mut dyn Write,
        file: &SourceCosts,
        text: Option<&[u8]>,
    ) -> io::Result<()> {
        let Some(text) = text else {
            let mut rows = file.lines.values().flat_map(|line| &line.functions);
            return rows.try_for_each(|row| writeln!(out, "{}", self.note(&[row])));
        };
        let blank = self.prefix(&ColumnCounts::default());
        for ((line, has_return), number) in source_lines(text).zip(1..) {
            // A note after a carriage return would overwrite its line on a terminal.
            let end = if has_return { "\r\n" } else { "\n" };
            let costs = file.lines.get(&number);
            match costs {
                Some(costs) => out.write_all(self.prefix(&costs.counts).as_bytes())?,
                None => out.write_all(blank.as_bytes())?,
            }
            self.text(out, line)?;
            let note = costs.map(|costs| self.note(&costs.functions));
            write!(out, "{}{end}", note.unwrap_or_default())?;
        }
        Ok(())
    }

    pub fn assembly(&self, out: &mut dyn Write, assembly: &Assembly) -> io::Result<()> {
        for line in &assembly.lines {
            if !matches!(line.kind, LineKind::Label(_)) {
                out.write_all(self.prefix(&line.counts).as_bytes())?;
            }
            self.text(out, &line.text)?;
            match line.kind {
                LineKind::Label(Some(row)) => writeln!(out, "{}", self.note(&[row]))?,
                _ => writeln!(out)?,
            }
        }
        Ok(())
    }

    fn text(&self, out: &mut dyn Write, line: &[u8]) -> io::Result<()> {
        if !self.is_for_terminal {
            return out.write_all(line);
        }
        let line = String::from_utf8_lossy(line);
        let cells = line.trim_end_matches('\r').split('\t');
        let cells: Vec<_> = cells.map(profile::printable).collect();
        out.write_all(cells.join("\t").as_bytes())
    }

    fn counts(&self, counts: &ColumnCounts) -> String {
        let mut text = String::new();
        for column in 0..self.columns {
            let count = counts.get(column);
            // A count that fills its field must not run into the percentage before it.
            let gap = if column > 0 && count >= 100_000 {
                " "
            } else {
                ""
            };
            text += &format!("{gap}{count:6} {}", percent(count, self.totals.get(column)));
        }
        text
    }

    fn prefix(&self, counts: &ColumnCounts) -> String {
        let counts = if counts.is_zero() {
            String::new()
        } else {
            self.counts(counts)
        };
        format!("{counts:0$} :", 16 * self.columns - 2)
    }

    /// The totals of the functions that begin on a line.
    fn note(&self, rows: &[&SymbolRow]) -> String {
        let name = |row: &SymbolRow| printable(row.function.name());
        let names = match rows {
            [] => return String::new(),
            [row] => name(row) + " ",
            _ => (rows.iter())
                .map(|row| format!("{} {}, ", name(row), self.counts(&row.counts)))
                .collect(),
        };
        let total = rows.iter().map(|row| &row.counts).sum();
        format!(" /* {names}total: {} */", self.counts(&total))
    }
}
