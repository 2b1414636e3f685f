//! `oprofiled`: the recorder as a daemon, which samples the whole system when opcontrol says so.

mod plan;
mod serve;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use daemon::Channel;
use host::Signals;
use recorder::{OpenRecorder, Scope};
use sampledb::Claim;

use crate::cli::{self, Failure, tell};
use crate::machine;

pub(crate) const LOG: &str = "oprofiled.log";

/// The daemon that samples the whole system for opcontrol, which starts it. It takes its
/// settings from opcontrol's state file, and begins paused.
#[derive(Parser)]
#[command(name = "oprofiled", version, disable_version_flag = true)]
struct Flags {
    /// Leave the terminal's session, and once started write to the log instead of stderr
    #[arg(long)]
    detach: bool,
    /// Log each request
    #[arg(short = 'V', long)]
    verbose: bool,
    /// Print the version
    #[arg(short, long, action = clap::ArgAction::Version)]
    version: Option<bool>,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    host::become_daemon();
    cli::with_flags(start)
}

fn start(flags: Flags) -> Result<ExitCode> {
    let signals = Signals::take_over()?;
    if flags.detach {
        rustix::process::setsid().context("cannot leave the terminal's session")?;
    }
    host::check_proc()?;
    let settings = daemon::saved_settings(tell)?;
    let (plan, kernel) = plan::resolve(&settings)?;
    let session_dir = std::path::absolute(&settings.session_dir)?;
    // The daemon must not keep anyone's working directory from being unmounted.
    std::env::set_current_dir("/")?;

    let claim = Claim::new(Some(&session_dir)).map_err(Failure::new)?;
    claim
        .check_append(&plan.profile_events())
        .map_err(Failure::new)?;
    let current = claim.current()?;
    let log = claim.open_log(LOG)?;
    let listener = Channel::new(claim.directory().try_clone_to_owned()?)
        .listen()
        .with_context(|| format!("cannot make a socket in {}", session_dir.display()))?;
    let opened = OpenRecorder::new(plan, Scope::System).map_err(explain)?;
    plan::warn_of_other_events(&opened.events(), current);
    opened
        .notices
        .iter()
        .for_each(|notice| tell(format_args!("oprofiled: {notice}")));
    let recording = opened.begin(claim, || kernel)?;
    recording.pause()?.iter().for_each(tell);
    if flags.detach {
        rustix::stdio::dup2_stderr(log)?;
    }
    let verbosity = match flags.verbose {
        true => serve::Verbosity::EachRequest,
        false => serve::Verbosity::Warnings,
    };
    serve::serve(recording, listener, &signals, verbosity)?;
    Ok(ExitCode::SUCCESS)
}

fn explain(error: recorder::Error) -> anyhow::Error {
    match &error {
        recorder::Error::Kernel(cause) if cause.is_forbidden() => {
            machine::needs_privilege("system-wide profiling").into()
        }
        _ => error.into(),
    }
}
