//! Where blocks of counts go, and in which form.

use std::io::Write;

use anyhow::{Context, Result};
use count::{Block, CountTable, RunMode, json};
use events::Choice;

use super::flags::{Flags, Format};

pub struct Printer {
    table: CountTable,
    format: Format,
    output: Box<dyn Write>,
}

impl Printer {
    pub fn open(flags: &Flags, mode: &RunMode, events: &[Choice]) -> Result<Self> {
        let output: Box<dyn Write> = match &flags.output_file {
            Some(path) => Box::new(
                guard::create(path, guard::Readers::Usual)
                    .with_context(|| format!("cannot write {}", path.display()))?,
            ),
            None => Box::new(std::io::stdout()),
        };
        let widths = events.iter().map(|choice| choice.label_width);
        let table = CountTable {
            subject: mode.subject(),
            label_width: widths.max().unwrap_or(0),
            id_title: (flags.separate_cpu.then_some("CPU"))
                .or(flags.separate_thread.then_some("Task ID")),
            brief: flags.brief_format,
        };
        Ok(Self {
            table,
            format: flags.format,
            output,
        })
    }

    pub fn print(&mut self, block: &Block) -> Result<()> {
        let text = match self.format {
            Format::Text => self.table.block(block),
            Format::Json => json::block(&self.table, block),
        };
        (self.output.write_all(text.as_bytes())).context("cannot write the counts")
    }
}
