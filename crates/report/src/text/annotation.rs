//! Source and assembly with the samples of each line. The lines themselves pass through as bytes.

use std::io::{self, Write};

use super::number::percent;
use super::printable;
use crate::Counts;
use crate::view::{Assembly, LineKind, Row, SourceCosts};

pub struct Annotator<'a> {
    /// Percentages are of these.
    pub totals: &'a Counts,
    pub columns: usize,
    /// The lines of the comment that says how the output was made.
    pub banner: Vec<String>,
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
            let mut starts = file
                .lines
                .values()
                .filter(|line| !line.functions.is_empty());
            return starts.try_for_each(|line| writeln!(out, "{}", self.note(&line.functions)));
        };
        let blank = self.prefix(&Counts::default());
        for (line, number) in text.split_inclusive(|&byte| byte == b'\n').zip(1..) {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            // A note after a carriage return would overwrite its line on a terminal.
            let (line, end) = line
                .strip_suffix(b"\r")
                .map_or((line, "\n"), |line| (line, "\r\n"));
            let costs = file.lines.get(&number);
            match costs {
                Some(costs) => out.write_all(self.prefix(&costs.counts).as_bytes())?,
                None => out.write_all(blank.as_bytes())?,
            }
            out.write_all(line)?;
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
            out.write_all(&line.text)?;
            match line.kind {
                LineKind::Label(Some(row)) => writeln!(out, "{}", self.note(&[row]))?,
                _ => writeln!(out)?,
            }
        }
        Ok(())
    }

    fn counts(&self, counts: &Counts) -> String {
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

    fn prefix(&self, counts: &Counts) -> String {
        let counts = if counts.is_zero() {
            String::new()
        } else {
            self.counts(counts)
        };
        format!("{counts:0$} :", 16 * self.columns - 2)
    }

    /// The totals of the functions that begin on a line.
    fn note(&self, rows: &[&Row]) -> String {
        let name = |row: &Row| printable(row.function.name());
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
