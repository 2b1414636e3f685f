//! Where a report goes. A write that fails is an error that names the place.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::cli::Failure;

pub struct Output {
    name: String,
    writer: BufWriter<Box<dyn Write>>,
}

impl Output {
    pub fn stdout() -> Self {
        Self::new("standard output".to_owned(), Box::new(io::stdout()))
    }

    /// Creates or truncates the file.
    pub fn file(path: &Path) -> Result<Self> {
        Self::opened(path, guard::create(path))
    }

    /// Creates or truncates `relative` below `top`, and makes the directories between them.
    pub fn file_below(top: &Path, relative: &Path) -> Result<Self> {
        Self::opened(&top.join(relative), guard::create_below(top, relative))
    }

    fn opened(path: &Path, file: Result<File, guard::Error>) -> Result<Self> {
        let name = path.display().to_string();
        match file {
            Ok(file) => Ok(Self::new(name, Box::new(file))),
            Err(cause) => {
                Err(Failure::new(format!("Couldn't open \"{name}\" for writing. {cause}")).into())
            }
        }
    }

    fn new(name: String, writer: Box<dyn Write>) -> Self {
        let writer = BufWriter::with_capacity(1 << 16, writer);
        Self { name, writer }
    }

    /// Lets `print` write, and flushes.
    pub fn write(&mut self, print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let written = print(&mut self.writer).and_then(|()| self.writer.flush());
        written.with_context(|| format!("cannot write to {}", self.name))
    }
}
