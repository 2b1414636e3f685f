//! `opcontrol`: keeps the settings for profiling the whole system, and drives the daemon.

mod actions;
mod flags;
mod setup;
mod status;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{PathBuf, absolute};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use daemon::{Kernel, LockedState, Status, chosen_state_directory};

use crate::cli::{self, Failure};
use actions::{Daemon, beside_us, say};
pub use flags::command;
use flags::{Action, Flags, Invocation, Setting};

pub fn run() -> Result<ExitCode> {
    let flags = match flags::parse(std::env::args_os().skip(1))? {
        Invocation::Version => return cli::print_version_as("opcontrol"),
        Invocation::Help => {
            cli::tell(command().render_help().to_string().trim_end());
            return Ok(ExitCode::SUCCESS);
        }
        Invocation::Work(flags) => flags,
    };
    let is_root = rustix::process::geteuid().is_root();
    match flags.action().filter(|_| !flags.status) {
        Some(Action::ListEvents) => return list_events(),
        Some(Action::Dump) if !is_root => dump_as_guest(&flags)?,
        _ if is_root || chosen_state_directory().is_some() => control(&flags)?,
        _ => {
            let limit = "Normal users are limited to either '--dump' or '--list-events'.";
            return Err(Failure::new(limit).into());
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn control(flags: &Flags) -> Result<()> {
    let state = LockedState::lock(cli::tell)?;
    let (saved, typed_dir) = (state.active()?, typed_session_dir(flags)?);
    // No daemon was ever started without a kernel choice, so one in the usual place is another's.
    let is_new = saved.kernel == Kernel::NotChosen;
    let mut daemon = Daemon::find(
        typed_dir
            .clone()
            .filter(|_| is_new)
            .unwrap_or(saved.session_dir),
    )?;
    if daemon.status.is_none() {
        state.activate_pending()?;
    }
    let sets_up = !flags.status && (flags.starts() || flags.action.is_none());
    if sets_up && !flags.settings.is_empty() {
        let running = daemon.status.filter(|_| !is_new);
        save_settings(flags, &state, running)?;
    }
    let mut settings = state.active()?;
    if let Some(directory) = typed_dir.filter(|_| !sets_up) {
        settings.session_dir = directory;
    }
    if settings.session_dir != daemon.session_dir {
        daemon = Daemon::find(settings.session_dir.clone())?;
    }

    if flags.status {
        let lines = status::lines(daemon.status, &settings, state.pending()?.as_ref());
        return lines.iter().try_for_each(say);
    }
    let Some(action) = &flags.action else {
        return Ok(());
    };
    match action.what {
        Action::StartDaemon => daemon.launch(&settings, flags),
        Action::Start => {
            daemon.launch(&settings, flags)?;
            daemon.start()
        }
        Action::Dump => daemon.dump(),
        Action::Stop => daemon.stop(),
        Action::Shutdown => daemon.shut_down(),
        Action::Reset => daemon.reset(),
        Action::Save => daemon.save(&action.value),
        Action::Deinit => daemon.deinit(),
        Action::Init | Action::ListEvents => return Ok(()),
    }?;
    match action.what {
        // A new daemon has shared the session itself.
        Action::StartDaemon | Action::Start if daemon.status.is_none() => {}
        Action::Save => daemon.share(&action.value),
        _ => daemon.share("current".as_ref()),
    }
    Ok(())
}

fn save_settings(flags: &Flags, state: &LockedState, daemon: Option<Status>) -> Result<()> {
    let active = state.active()?;
    let pending = state.pending()?;
    let mut settings = pending.clone().unwrap_or_else(|| active.clone());
    setup::apply(&flags.settings, &mut settings)?;
    if daemon.is_none() {
        return Ok(state.save_active(&settings)?);
    }
    if settings != active || pending.is_some() {
        state.save_pending(&settings)?;
    }
    if settings != active {
        say("The profiling daemon is currently active, so changes to the configuration")?;
        say("will be used the next time you restart oprofile after a --shutdown or --deinit.")?;
    }
    Ok(())
}

fn typed_session_dir(flags: &Flags) -> io::Result<Option<PathBuf>> {
    let mut settings = flags.settings.iter();
    let typed = settings.rfind(|setting| setting.what == Setting::SessionDir);
    typed.map(|setting| absolute(&setting.value)).transpose()
}

/// Any user may ask for a dump, though root's settings are usually hidden from them.
fn dump_as_guest(flags: &Flags) -> Result<()> {
    let saved = daemon::saved_settings(cli::tell).unwrap_or_default();
    actions::dump_as_guest(&typed_session_dir(flags)?.unwrap_or(saved.session_dir))
}

fn list_events() -> Result<ExitCode> {
    let ophelp = beside_us("ophelp")?;
    let error = Command::new(&ophelp).exec();
    Err(error).with_context(|| format!("cannot run {}", ophelp.display()))
}
