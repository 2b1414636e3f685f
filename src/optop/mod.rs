//! `optop`: the hottest functions of the last seconds, refreshed each second.

mod batch;
mod feed;
mod flags;
mod terminal;

use std::io::{self, IsTerminal};
use std::num::NonZeroU64;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::CommandFactory;
use host::Signals;
use sampledb::SessionStore;

use self::feed::Feed;
use self::flags::Flags;
use crate::cli;
use crate::reporting::frame_view;
use crate::workload::Workload;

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
        None if flags.events.is_some() || flags.unwind.is_some() || flags.is_wall_clock() => {
            bail!(
                "--events, --wall-clock and --unwind need a target; a running recording has chosen its own"
            )
        }
        None => Feed::follow(&session_dir, flags.window, &signals)?,
    };
    let refreshes = flags.iterations.map_or(u64::MAX, NonZeroU64::get);
    let frames = frame_view(flags.native);
    let shown = match flags.batch {
        true => batch::print(&mut feed, frames, refreshes),
        false => terminal::show(
            &mut feed,
            frames,
            refreshes,
            &SessionStore::directory(session_dir),
        ),
    };
    // If the recorder has failed, that is the cause of any other error.
    feed.finish().and(shown).map(|()| ExitCode::SUCCESS)
}
