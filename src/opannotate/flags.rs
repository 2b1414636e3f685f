//! opannotate's command line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cli::Failure;
use crate::reporting::{CommonFlags, SymbolFlags, list};

/// Print source or assembly with the samples of each line
#[derive(Debug, clap::Parser)]
#[command(name = "opannotate")]
pub struct Flags {
    /// Annotate source files; with --assembly, put source between the instructions
    #[arg(short, long)]
    pub source: bool,
    /// Annotate objdump's disassembly
    #[arg(short, long)]
    pub assembly: bool,
    /// Write each annotated source file below DIR instead of to standard output
    #[arg(short, long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Look for source files below these directories first
    #[arg(short = 'd', long, value_name = "LIST")]
    pub search_dirs: Option<OsString>,
    /// Remove these prefixes from the names of source files before searching
    #[arg(short, long, value_name = "LIST")]
    pub base_dirs: Option<OsString>,
    /// Keep only the source files whose path, or a part of it, matches these patterns
    #[arg(long, value_name = "LIST")]
    pub include_file: Option<OsString>,
    /// Leave out the source files whose path, or a part of it, matches these patterns
    #[arg(long, value_name = "LIST")]
    pub exclude_file: Option<OsString>,
    /// More arguments for objdump
    #[arg(long, value_name = "TEXT")]
    objdump_params: Option<OsString>,
    /// Leave out the files, or functions in assembly, with less than PERCENT of every column
    #[arg(short, long, value_name = "PERCENT")]
    pub threshold: Option<String>,
    /// Add up the samples of each cpu, tid, tgid or unitmask, or all of these; jit drops the marks of a compiled method's versions
    #[arg(short, long, value_name = "LIST")]
    pub merge: Option<OsString>,
    #[command(flatten)]
    pub naming: SymbolFlags,
    #[command(flatten)]
    pub common: CommonFlags,
    /// Which samples, such as /bin/ls, event:TIMER or archive:FILE
    #[arg(value_name = "SPECIFICATION")]
    pub words: Vec<OsString>,
}

impl Flags {
    /// Fails with the first conflict.
    pub fn check(&self) -> Result<()> {
        let filters = self.include_file.is_some() || self.exclude_file.is_some();
        bail!(Failure::new(if !self.source && !self.assembly {
            "you must specify at least --source or --assembly"
        } else if self.objdump_params.is_some() && !self.assembly {
            "--objdump-params is meaningless without --assembly"
        } else if self.base_dirs.is_some() && self.search_dirs.is_none() {
            "--base-dirs is useless unless you specify an alternative source location with --search-dirs"
        } else if self.assembly && self.output_dir.is_some() {
            "--output-dir is meaningless with --assembly"
        } else if self.assembly && filters {
            "--exclude[include]-file options not supported with --assembly\n\
             Please see the opannotate man page."
        } else {
            return Ok(());
        }))
    }

    /// `--objdump-params`, split at commas and white space.
    pub fn objdump_params(&self) -> Vec<OsString> {
        let items = list(&self.objdump_params);
        let words = items
            .iter()
            .flat_map(|item| item.as_bytes().split(u8::is_ascii_whitespace));
        let words = words.filter(|word| !word.is_empty());
        words
            .map(|word| OsString::from_vec(word.to_vec()))
            .collect()
    }
}
