//! `opjitconv`: makes `PID.jo` files for a sample tree from the dumps that agents have left.
//!
//! operf names JIT code while it records. This tool is for trees whose samples are still filed
//! under anonymous regions, such as OProfile's.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use profile::Identity;
use rustix::process::geteuid;
use sampledb::tree::{AnonymousRegions, JitObjectFile};
use symbols::jit::{self, LeftDump};

use crate::cli;

/// Make PID.jo files for a session from the dumps of JIT agents.
#[derive(Parser)]
#[command(
    name = "opjitconv",
    infer_long_args = true,
    version,
    disable_version_flag = true
)]
struct Flags {
    /// Say what is done with each dump
    #[arg(short, long)]
    debug: bool,
    /// Accepted for old scripts; no special account is ever used
    #[arg(short, long)]
    non_root: bool,
    /// Delete each converted dump whose process has ended
    #[arg(short = 'j', long)]
    delete_jitdumps: bool,
    /// The directory that holds samples/current
    #[arg(short, long, value_name = "DIR")]
    session_dir: PathBuf,
    /// Print the version
    #[arg(short, long, action = clap::ArgAction::Version)]
    version: Option<bool>,
    /// When the recording began, in seconds since 1970
    start: u64,
    /// When it ended
    end: u64,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    cli::with_flags(convert_session)
}

fn convert_session(flags: Flags) -> Result<ExitCode> {
    let (session_dir, start, end) = (&flags.session_dir, flags.start, flags.end);
    anyhow::ensure!(start <= end, "START, {start}, is later than END, {end}");
    let session = fs::metadata(session_dir)
        .with_context(|| format!("cannot open {}", session_dir.display()))?;
    let Some(regions) = AnonymousRegions::of_current(session_dir)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let job = Job {
        flags: &flags,
        regions: &regions,
        trusted_users: [geteuid().as_raw(), session.uid()],
    };
    let mut status = ExitCode::SUCCESS;
    for pid in regions.processes() {
        let Some(dump) = LeftDump::find(pid)? else {
            continue;
        };
        // One bad dump costs only itself.
        if let Err(error) = job.convert(&dump, pid) {
            let (tool, dump) = (cli::argv0(), dump.path.display());
            cli::tell(format!("{tool} error: {dump}: {error:#}"));
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

struct Job<'a> {
    flags: &'a Flags,
    regions: &'a AnonymousRegions,
    trusted_users: [u32; 2],
}

impl Job<'_> {
    fn convert(&self, dump: &LeftDump, pid: u32) -> Result<()> {
        let file = dump.open(&self.trusted_users)?;
        let metadata = file.metadata()?;
        let conversion = jit::convert(file, self.flags.start..=self.flags.end);
        for target in self.regions.objects_of(pid) {
            let target = target?;
            let outcome = match &conversion.object {
                None => "has no code for",
                Some(_) if is_up_to_date(&target, &metadata) => "has nothing to add to",
                Some(object) => {
                    target.write(object, metadata.uid())?;
                    "was converted to"
                }
            };
            if self.flags.debug {
                let path = target.path();
                let line = format!("{} {outcome} {}", dump.path.display(), path.display());
                writeln!(io::stdout(), "{}", profile::printable(&line))?;
            }
        }
        if let Some(damage) = conversion.damage {
            return Err(damage).context("cannot read it to its end");
        }
        if self.flags.delete_jitdumps && conversion.object.is_some() {
            dump.remove_if_finished().context("cannot delete it")?;
        }
        Ok(())
    }
}

/// A file with a build-id is operf's, which knew the time of each sample: it is never replaced.
fn is_up_to_date(object: &JitObjectFile, dump: &Metadata) -> bool {
    object.open().is_some_and(|(file, metadata)| {
        metadata.modified().ok() > dump.modified().ok()
            || matches!(symbols::identify(&file), Ok((Identity::BuildId(_), _)))
    })
}
