//! The flags that the report tools have in common.

use std::ffi::OsString;
use std::path::PathBuf;

use analysis::{Dependents, Dimension, Naming, Query, Specification, SymbolFilter};
use anyhow::{Result, bail};
use clap::ArgAction;
use profile::FrameView;
use symbols::{Demangling, Rules};

use crate::cli::Failure;

#[derive(Debug, clap::Args)]
#[command(version, disable_help_flag = true, disable_version_flag = true)]
pub struct HelpFlags {
    /// Print the version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: (),
    /// Print this help
    #[arg(short = '?', visible_short_alias = 'h', long, action = ArgAction::Help)]
    help: (),
    /// The same as --help
    #[arg(long, action = ArgAction::HelpShort)]
    usage: (),
}

#[derive(Debug, clap::Args)]
pub struct CommonFlags {
    /// Read the sessions in DIR [default: ./oprofile_data, else /var/lib/oprofile]
    #[arg(long, value_name = "DIR")]
    pub session_dir: Option<PathBuf>,
    /// Search these directories for binaries and modules that are not at their paths
    #[arg(short = 'p', long, value_name = "LIST")]
    pub image_path: Option<OsString>,
    /// Look for binaries below DIR
    #[arg(short = 'R', long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Ask debuginfod-find for missing debug files
    #[arg(long)]
    pub debuginfod: bool,
    /// List what was read (LIST: all, debug, bfd, level1, sfile, stats, xml)
    #[arg(short = 'V', long, value_name = "LIST")]
    verbose: Option<OsString>,
    #[command(flatten)]
    help: HelpFlags,
}

impl CommonFlags {
    pub(super) fn is_verbose(&self) -> Result<bool> {
        const TOPICS: [&str; 7] = ["all", "debug", "bfd", "level1", "sfile", "stats", "xml"];
        let topics = list(&self.verbose);
        if !topics
            .iter()
            .all(|topic| TOPICS.iter().any(|known| topic == known))
        {
            bail!(Failure::new("unknown --verbose= options"));
        }
        Ok(!topics.is_empty())
    }
}

#[derive(Debug, clap::Args)]
pub struct SymbolFlags {
    /// Keep only these functions: by symbol, else by printed name, else by pattern
    #[arg(short, long, value_name = "LIST")]
    pub include_symbols: Option<OsString>,
    /// Leave out these functions, which are named in the same ways
    #[arg(short, long, value_name = "LIST")]
    pub exclude_symbols: Option<OsString>,
    /// How to print C++, Rust and Java names: none, normal or smart
    #[arg(short = 'D', long, value_name = "MODE", default_value = "normal")]
    pub demangle: String,
    /// Leave out each application's libraries and kernel time
    #[arg(short = 'x', long)]
    pub exclude_dependent: bool,
    /// Divide stripped code into functions by its unwind entries, as [IMAGE+0xSTART]
    #[arg(long)]
    pub split_unnamed: bool,
    /// Show an interpreter's own machine code, not the functions of its language
    #[arg(long)]
    pub native: bool,
}

impl SymbolFlags {
    /// The query for the samples of `spec` that these flags leave.
    pub fn query(&self, spec: Specification) -> Query {
        Query {
            dependents: match self.exclude_dependent {
                true => Dependents::Excluded,
                false => Dependents::Included,
            },
            frames: frame_view(self.native),
            splits_unnamed: self.splits_unnamed(),
            ..Query::new(spec)
        }
    }

    /// Whether unnamed code is to be divided: by the flag, or because a filter names a part of it.
    fn splits_unnamed(&self) -> bool {
        let names = [&self.include_symbols, &self.exclude_symbols].map(list);
        let mut names = names.iter().flatten().map(|name| name.to_string_lossy());
        self.split_unnamed || names.any(|name| name.starts_with('[') && name.contains("+0x"))
    }

    /// How to name the frames that samples fell in.
    pub fn naming(&self) -> Result<Naming> {
        let names = |flag| {
            list(flag)
                .iter()
                .map(|name| name.display().to_string())
                .collect()
        };
        let demangling = match &*self.demangle {
            "none" => Demangling::None,
            "normal" => Demangling::Normal,
            "smart" => Demangling::Smart,
            other => bail!("invalid option --demangle={other}"),
        };
        Ok(Naming {
            rules: rules(),
            demangling,
            filter: SymbolFilter::new(names(&self.include_symbols), names(&self.exclude_symbols)),
            ..Naming::default()
        })
    }
}

/// The rules for attributing samples to symbols that the environment asks for.
pub fn rules() -> Rules {
    match std::env::var_os("OPROFILE_COMPAT") {
        Some(value) if !value.is_empty() && value != "0" => Rules::OProfile,
        _ => Rules::Full,
    }
}

/// OProfile knows only machine code.
pub fn frame_view(is_native: bool) -> FrameView {
    match is_native || rules() == Rules::OProfile {
        true => FrameView::Native,
        false => FrameView::Language,
    }
}

/// The items of a flag that takes a list.
pub fn list(flag: &Option<OsString>) -> Vec<OsString> {
    flag.as_deref()
        .map(analysis::split_list)
        .unwrap_or_default()
}

/// The percentage that `--threshold` starts with, so that `5%` is 5.
pub fn threshold(flag: &Option<String>) -> Result<f64> {
    let Some(text) = flag.as_deref().map(str::trim) else {
        return Ok(0.0);
    };
    let mut prefixes = (1..=text.len()).rev().filter_map(|end| text.get(..end));
    let percent = prefixes.find_map(|prefix| prefix.parse().ok());
    let illegal = || {
        Failure::new(format!(
            "illegal threshold value: {text} allowed range: [0-100]"
        ))
    };
    Ok(percent
        .filter(|percent| (0.0..=100.0).contains(percent))
        .ok_or_else(illegal)?)
}

/// `query` with what `--merge` names. If there is a `lib_refusal`, asking for `lib` by name fails with
/// it.
pub fn merged(query: Query, flag: &Option<OsString>, lib_refusal: Option<&str>) -> Result<Query> {
    use Dimension::{Cpu, Process, ThreadId};
    list(flag).iter().try_fold(query, |query, item| {
        Ok(match (&*item.to_string_lossy(), lib_refusal) {
            ("cpu", _) => query.without_columns(&[Cpu]),
            ("tid", _) => query.without_columns(&[ThreadId]),
            ("tgid", _) => query.without_columns(&[Process, ThreadId]),
            ("unitmask", _) => Query {
                merges_unit_masks: true,
                ..query
            },
            ("jit", _) => Query {
                merges_jit: true,
                ..query
            },
            ("all", _) => query.merging_all(),
            ("lib" | "library", None) => Query {
                merges_applications: true,
                ..query
            },
            ("lib" | "library", Some(reason)) => bail!(Failure::new(reason)),
            (other, _) => bail!(Failure::new(format!("unknown merge option: {other}"))),
        })
    })
}

/// `program` and this run's arguments, each followed by a space.
pub fn command_line(program: &str) -> String {
    let arguments = std::env::args_os()
        .skip(1)
        .map(|word| format!("{} ", word.display()));
    format!("{program} {}", arguments.collect::<String>())
}
