//! opreport's command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use analysis::Dimension;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::reporting::{CommonFlags, SymbolFlags};

/// Report where a profile's samples fell: by image, by function, or with callers and callees
#[derive(Debug, clap::Parser)]
#[command(name = "opreport")]
pub struct Flags {
    /// List functions instead of images
    #[arg(short = 'l', long)]
    pub symbols: bool,
    /// Also list each sampled address; implies --symbols and --show-address
    #[arg(short, long)]
    pub details: bool,
    /// List each function with its callers and callees; implies --symbols
    #[arg(short, long)]
    pub callgraph: bool,
    /// Add the samples of each function and all that it calls; implies --symbols
    #[arg(long)]
    pub inclusive: bool,
    /// Show inlined functions as if they had been called; implies --symbols
    #[arg(long)]
    pub inline: bool,
    /// Keep the samples whose stacks begin with these functions, the outermost first
    #[arg(long, value_name = "LIST", conflicts_with = "callgraph")]
    pub stack_begins: Option<OsString>,
    /// Keep the samples whose stacks end with these functions, the outermost first
    #[arg(long, value_name = "LIST", conflicts_with = "callgraph")]
    pub stack_ends: Option<OsString>,
    /// Divide the samples by this: a row for each value, or an outermost frame in stacks
    #[arg(long, value_name = "KEY", value_parser = by_parser())]
    pub by: Option<Dimension>,
    /// Say where the time went, and why the program is slow
    #[arg(long, conflicts_with_all = ["symbols", "details", "callgraph", "inclusive", "by", "changes"])]
    pub explain: bool,
    /// Compare the amounts in two profiles, { BEFORE } { AFTER }, and say what changed beyond noise
    #[arg(long)]
    pub changes: bool,
    /// With --changes, exit with status 3 if something surely grew by over PERCENT of the earlier total
    #[arg(long, value_name = "PERCENT", requires = "changes", value_parser = percent)]
    pub fail_above: Option<f64>,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// The same as --format=xml
    #[arg(short = 'X', long, conflicts_with = "format")]
    pub xml: bool,
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output_file: Option<PathBuf>,
    /// Add source files and lines
    #[arg(short = 'g', long)]
    pub debug_info: bool,
    /// Add each function's address
    #[arg(short = 'w', long)]
    pub show_address: bool,
    /// Add running sums
    #[arg(short, long)]
    pub accumulated: bool,
    /// Print the whole paths of images and sources
    #[arg(short = 'f', long)]
    pub long_filenames: bool,
    /// Leave out the header and the column titles
    #[arg(short, long)]
    pub no_header: bool,
    /// Make nested lines relative to the total instead of their parent
    #[arg(short = '%', long)]
    pub global_percent: bool,
    /// Leave out what has less than PERCENT of every column
    #[arg(short, long, value_name = "PERCENT")]
    pub threshold: Option<String>,
    /// Sort by sample, image, app-name, symbol, debug or vma
    #[arg(short, long, value_name = "LIST")]
    pub sort: Option<OsString>,
    /// Reverse the order
    #[arg(short, long)]
    pub reverse_sort: bool,
    /// Add up the samples of each cpu, lib, tid, tgid or unitmask, or all of these; jit adds up a compiled method's versions
    #[arg(short, long, value_name = "LIST")]
    pub merge: Option<OsString>,
    /// For --format=html, leave out source text and machine code, as for a page that is to be sent away
    #[arg(long)]
    pub no_sources: bool,
    /// For --format=html, leave inlined functions in their callers
    #[arg(long, conflicts_with = "inline")]
    pub no_inline: bool,
    /// For --format=html, look for source files below these directories first
    #[arg(long, value_name = "LIST")]
    pub search_dirs: Option<OsString>,
    /// Remove these prefixes from the names of source files before searching
    #[arg(long, value_name = "LIST", requires = "search_dirs")]
    pub base_dirs: Option<OsString>,
    #[command(flatten)]
    pub naming: SymbolFlags,
    #[command(flatten)]
    pub common: CommonFlags,
    /// Which samples, such as /bin/ls, time:2..3.5, thread:NAME, archive:FILE or { session:previous } { }
    #[arg(value_name = "SPECIFICATION")]
    pub words: Vec<OsString>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse().ok();
    (percent.filter(|percent| (0.0..f64::INFINITY).contains(percent)))
        .ok_or("give a percentage of 0 or more, such as 5")
}

fn by_parser() -> impl TypedValueParser<Value = Dimension> {
    PossibleValuesParser::new(Dimension::with_tags().map(Dimension::name))
        .map(|name| Dimension::of_tag(&name).expect("only tags are possible"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// OProfile's tables
    Text,
    /// OProfile's XML
    Xml,
    /// JSON, for scripts
    Json,
    /// One line for each stack
    Folded,
    /// A flame graph, as SVG
    Flamegraph,
    /// pprof's profile.proto
    Pprof,
    /// One page to explore in a browser
    Html,
    /// LLVM's sample profile of one binary, for clang -fprofile-sample-use
    LlvmProfile,
}

impl Format {
    /// The format that a file called `path` usually has, unless that is text.
    pub fn suggested_by(path: &Path) -> Option<Self> {
        let name = path.to_str()?.to_ascii_lowercase();
        Some(match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "xml" => Self::Xml,
            "json" => Self::Json,
            "folded" | "collapsed" => Self::Folded,
            "svg" => Self::Flamegraph,
            "pb" | "pprof" => Self::Pprof,
            "html" | "htm" => Self::Html,
            _ => return None,
        })
    }

    /// Whether this is a format that OProfile does not have.
    pub fn is_export(self) -> bool {
        !matches!(self, Self::Text | Self::Xml)
    }
}
