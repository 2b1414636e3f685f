//! `optop`: the hottest functions of the last seconds, refreshed each second.

mod batch;
mod feed;
mod terminal;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::CommandFactory;
use host::Signals;
use sampledb::SessionStore;

use self::feed::Feed;
use crate::cli;
use crate::reporting::HelpFlags;
use crate::workload::{TargetFlags, UnwindFlag, Workload};

const REFRESH: Duration = Duration::from_secs(1);

/// Show the hottest functions of the last seconds, live
#[derive(Debug, clap::Parser)]
#[command(
    name = "optop",
    override_usage = "optop [ options ] [ --system-wide | --pid <pid> | --cgroup <path> | \
                      --session-dir <dir> | command [ args ] ]"
)]
struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// Without a target, watch the recording that runs in DIR; with one, save there
    #[arg(short = 'd', long, value_name = "DIR")]
    session_dir: Option<PathBuf>,
    /// How many of the last seconds to show, from 1 to 600
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = window)]
    window: Duration,
    /// Print the table of opreport --symbols at each refresh, instead of using the terminal
    #[arg(short, long)]
    batch: bool,
    /// End after so many refreshes
    #[arg(short = 'n', long, value_name = "N")]
    iterations: Option<NonZeroU64>,
    /// The event to sample, as NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]; see ophelp
    #[arg(short, long, value_name = "SPEC")]
    events: Option<String>,
    /// Record callers, as is done anyway without --batch
    #[arg(short = 'g', long)]
    callgraph: bool,
    /// How user stacks are found
    #[arg(long, value_name = "METHOD")]
    unwind: Option<UnwindFlag>,
    #[command(flatten)]
    help: HelpFlags,
    /// The command to run, and its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    cli::with_flags(optop)
}

fn optop(mut flags: Flags) -> Result<ExitCode> {
    let signals = Signals::take_over_all()?;
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    if !flags.batch && !has_terminal {
        bail!("standard input and output are not both a terminal; --batch prints tables");
    }
    let has_target = !flags.target.is_empty() || !flags.command.is_empty();
    let workload = match &flags.session_dir {
        Some(_) if !has_target => None,
        _ => {
            flags.target.system_wide |= !has_target;
            host::check_proc()?;
            Some(Workload::of::<Flags>(&flags.target, &flags.command)?)
        }
    };
    let session_dir = (flags.session_dir.clone()).unwrap_or_else(|| "oprofile_data".into());
    let mut feed = match &workload {
        Some(workload) => Feed::start(&flags, workload, &signals)?,
        None if flags.events.is_some() || flags.unwind.is_some() => {
            bail!("--events and --unwind need a target; a running recording has chosen its own")
        }
        None => Feed::follow(&session_dir, flags.window, &signals)?,
    };
    let refreshes = flags.iterations.map_or(u64::MAX, NonZeroU64::get);
    let shown = match flags.batch {
        true => batch::print(&mut feed, refreshes),
        false => terminal::show(&mut feed, refreshes, &SessionStore::directory(session_dir)),
    };
    // If the recorder has failed, that is the cause of any other error.
    feed.finish().and(shown).map(|()| ExitCode::SUCCESS)
}

fn window(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|s| (1.0..=600.0).contains(s));
    (seconds.map(Duration::from_secs_f64)).ok_or("give a number of seconds from 1 to 600")
}
