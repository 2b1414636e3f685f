//! Where a report goes. A write that fails is an error that names the place.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result};
use guard::Readers;
use profile::Notice;

use crate::cli::{self, Failure};

const STDOUT: &str = "standard output";

pub struct Output {
    name: String,
    writer: BufWriter<Box<dyn Write>>,
}

impl Output {
    pub fn stdout() -> Self {
        Self::new(STDOUT.to_owned(), Box::new(io::stdout()))
    }

    /// Creates or truncates the file.
    pub fn file(path: &Path) -> Result<Self> {
        let file =
            guard::create(path, Readers::Usual).map_err(|cause| cannot_open(path, &cause))?;
        Ok(Self::new(path.display().to_string(), Box::new(file)))
    }

    /// The file `path`, or else stdout, for what holds source text or machine code. Those may come
    /// from private files or a process's memory, so only the owner and sudo's caller can read the
    /// output. That also holds for a file to which stdout is redirected.
    pub fn private(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) => Self::private_file(path, guard::create(path, Readers::Owner)),
            None => {
                Self::keep_private(io::stdout(), STDOUT);
                Ok(Self::stdout())
            }
        }
    }

    /// Like [`private`](Self::private), for `relative` below `top`. It makes the directories
    /// between the two.
    pub fn private_below(top: &Path, relative: &Path) -> Result<Self> {
        Self::private_file(&top.join(relative), guard::create_below(top, relative))
    }

    /// Leaves `file` to its owner and sudo's caller. What keeps one file of a tool from that keeps all
    /// of them, so only the first gets a warning.
    pub fn keep_private(file: impl AsFd, name: &str) {
        static WARNED: Once = Once::new();
        if let Err(problem) = guard::keep_private(file) {
            WARNED.call_once(|| cli::tell(Notice::warning(format!("{name} {problem}"))));
        }
    }

    fn private_file(path: &Path, file: Result<File, guard::Error>) -> Result<Self> {
        let file = file.map_err(|cause| cannot_open(path, &cause))?;
        let name = path.display().to_string();
        Self::keep_private(&file, &name);
        Ok(Self::new(name, Box::new(file)))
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

fn cannot_open(path: &Path, cause: &guard::Error) -> Failure {
    let name = path.display();
    Failure::new(format!("Couldn't open \"{name}\" for writing. {cause}"))
}
