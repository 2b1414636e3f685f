//! `opimport`: profiles from other machines, other releases and perf.

mod one_file;
mod session;
mod stream;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::CommandFactory;
use profile::Profile;
use sampledb::Claim;
use symbols::{Locator, Search};

use self::stream::Rereadable;
use crate::cli::{self, Failure};
use crate::reporting::{HelpFlags, with_progress, with_temporary_directory};

const FOR_ONE_FILE: [&str; 3] = ["abi", "output", "force"];

/// Import a perf.data file or a whole session, or convert one sample file of another machine
#[derive(Debug, clap::Parser)]
#[command(name = "opimport")]
struct Flags {
    /// Make INPUT the current session of DIR; the one that was current becomes previous
    #[arg(long, value_name = "DIR", conflicts_with_all = FOR_ONE_FILE)]
    session_dir: Option<PathBuf>,
    /// Keep each thread's samples of a perf.data file apart
    #[arg(short = 't', long, requires = "session_dir", conflicts_with_all = FOR_ONE_FILE)]
    separate_thread: bool,
    /// Keep each CPU's samples of a perf.data file apart
    #[arg(short = 'c', long, requires = "session_dir", conflicts_with_all = FOR_ONE_FILE)]
    separate_cpu: bool,
    /// Also seek the binaries of a perf.data file by name, in these directories and below them
    #[arg(short = 'p', long, value_name = "DIR,...", value_delimiter = ',')]
    #[arg(requires = "session_dir", conflicts_with_all = FOR_ONE_FILE)]
    image_path: Vec<PathBuf>,
    /// Also seek the binaries of a perf.data file at their paths below DIR
    #[arg(short = 'R', long, value_name = "DIR")]
    #[arg(requires = "session_dir", conflicts_with_all = FOR_ONE_FILE)]
    root: Option<PathBuf>,
    /// The abi file of the machine that wrote the sample file INPUT
    #[arg(short, long, value_name = "FILE")]
    abi: Option<PathBuf>,
    /// The sample file to write
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Convert even if the ABI is this machine's
    #[arg(short, long)]
    force: bool,
    /// Describe the input on standard error
    #[arg(short = 'V', long)]
    verbose: bool,
    #[command(flatten)]
    help: HelpFlags,
    /// A sample file; with --session-dir a perf.data, a session, a session directory, an archive or -
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    with_temporary_directory(|| cli::with_flags(import))
}

fn import(flags: Flags) -> Result<ExitCode> {
    let [input] = &flags.inputs[..] else {
        bail!(Failure::new("error: must specify exactly 1 input file"));
    };
    let Some(session_dir) = &flags.session_dir else {
        one_file::convert(input, &flags)?;
        return Ok(ExitCode::SUCCESS);
    };
    let (name, input) = (stream::name_of(input), Rereadable::new(input)?);
    let seeks_binaries = flags.root.is_some() || !flags.image_path.is_empty();
    // Each keeps the temporary files that its profile refers to.
    if perfdata::is_recording(&input.path) {
        let search = Search {
            root: flags.root,
            image_dirs: flags.image_path,
            ..Search::default()
        };
        let locator = seeks_binaries.then(|| Locator::new(search, &[]));
        let options = perfdata::ImportOptions {
            separate_thread: flags.separate_thread,
            separate_cpu: flags.separate_cpu,
            locator: locator.transpose()?,
        };
        let import = || perfdata::import(&input.path, options);
        let imported = with_progress("Reading samples", import)
            .with_context(|| format!("cannot import {name}"))?;
        imported.notices.iter().for_each(cli::tell);
        store(&imported.profile, &name, session_dir, flags.verbose)?;
    } else {
        let (profile, _store) = session::read(&input.path, &name)?;
        ensure!(
            !flags.separate_thread && !flags.separate_cpu,
            "{name} is a session, which keeps apart what was kept apart when it was recorded; \
             --separate-thread and --separate-cpu are for perf.data files"
        );
        ensure!(
            !seeks_binaries,
            "{name} is a session, whose binaries only reports need; give --root and --image-path \
             to those"
        );
        store(&profile, &name, session_dir, flags.verbose)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn store(profile: &Profile, input_name: &str, session_dir: &Path, verbose: bool) -> Result<()> {
    if verbose {
        for (_, image) in profile.images() {
            cli::tell(format!("{}: {:02x?}", image.path.display(), image.identity));
        }
    }
    if profile.total() == 0 {
        bail!("{input_name} holds no samples");
    }
    let writer =
        Claim::new(Some(session_dir))?.begin(sampledb::SessionOptions::default(), profile)?;
    writer.complete("operf.log")?.iter().for_each(cli::tell);
    let current = session_dir.join("samples/current");
    cli::tell(format!(
        "Imported {} samples into {}",
        profile.total(),
        current.display()
    ));
    Ok(())
}
