//! opcontrol's actions, with a daemon and without one, and the lines that scripts expect of them.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use daemon::{Channel, DaemonRequest, Kernel, Settings, Status};
use events::Host;
use sampledb::Claim;

use super::flags::Flags;
use super::setup;
use crate::cli::{self, Failure};
use crate::oprofiled::LOG;

const NO_KERNEL: &str = "\
No vmlinux file specified. You must specify the correct vmlinux file, e.g.
opcontrol --vmlinux=/path/to/vmlinux
Without that file, the running kernel's own names serve:
opcontrol --vmlinux=/proc/kallsyms
To do without names for kernel code: opcontrol --no-vmlinux";

const NO_DUMP: &str = "Unable to complete dump of oprofile data: is the oprofile daemon running?";

/// The daemon of a session directory, which may not be running.
pub struct Daemon {
    pub session_dir: PathBuf,
    pub status: Option<Status>,
}

pub fn dump_as_guest(session_dir: &Path) -> Result<()> {
    let channel = Channel::open(session_dir)?;
    let status = channel.map_or(Ok(None), |channel| {
        channel.ask_for_dump(cli::tell).map_err(failure)
    })?;
    Ok(status.map(drop).ok_or_else(|| Failure::new(NO_DUMP))?)
}

impl Daemon {
    pub fn find(session_dir: PathBuf) -> Result<Self> {
        let mut status = None;
        if let Some(channel) = Channel::open(&session_dir)? {
            // A daemon that is just ending may drop the first connection.
            let ask = || {
                channel
                    .ask(&DaemonRequest::Status, cli::tell)
                    .map_err(failure)
            };
            status = ask().or_else(|_| ask())?;
            if status.is_none() && channel.clear() {
                cli::tell("Detected stale lock file. Removing.");
            }
        }
        Ok(Self {
            session_dir,
            status,
        })
    }

    /// Starts the daemon, paused, unless it runs.
    pub fn launch(&self, settings: &Settings, flags: &Flags) -> Result<()> {
        if self.status.is_some() {
            return Ok(());
        }
        match &settings.kernel {
            Kernel::NotChosen => return Err(Failure::new(NO_KERNEL).into()),
            Kernel::File(path) => setup::require_vmlinux(path)?,
            Kernel::WithoutNames => {}
        }
        if settings.events.is_empty() {
            let event = setup::default_event(settings.callgraph, &Host::detect())?;
            say(format!("Using default event: {event}"))?;
        }
        say("Using 2.6+ OProfile kernel interface.")?;
        if matches!(settings.kernel, Kernel::File(_)) {
            say("Reading module info.")?;
        }
        spawn(flags)?;
        if self
            .try_ask(&DaemonRequest::Status)
            .ok()
            .flatten()
            .is_none()
        {
            return Err(Failure::new("Couldn't start oprofiled.").into());
        }
        let log = self.session_dir.join("samples").join(LOG);
        say(format!("Using log file {}", log.display()))?;
        say("Daemon started.")
    }

    pub fn start(&self) -> Result<()> {
        self.ask(&DaemonRequest::Start)?;
        say("Profiler running.")
    }

    pub fn dump(&self) -> Result<()> {
        let status = self.try_ask(&DaemonRequest::Dump)?;
        Ok(status.map(drop).ok_or_else(|| Failure::new(NO_DUMP))?)
    }

    pub fn stop(&self) -> Result<()> {
        self.stop_by(&DaemonRequest::Stop)
    }

    pub fn shut_down(&self) -> Result<()> {
        self.stop_by(&DaemonRequest::Shutdown)?;
        self.status.map_or(Ok(()), |_| say("Killing daemon."))
    }

    pub fn deinit(&self) -> Result<()> {
        if self.status.is_some() {
            self.shut_down()?;
        }
        cli::tell("Unloading oprofile module");
        Ok(())
    }

    pub fn reset(&self) -> Result<()> {
        if self.status.is_some() {
            return self.signal(&DaemonRequest::Reset);
        }
        if self.session("current").exists() {
            Claim::new(Some(&self.session_dir))?.reset()?;
        }
        Ok(())
    }

    pub fn save(&self, name: &OsStr) -> Result<()> {
        let (current, saved) = (self.session("current"), self.session(name));
        if saved.symlink_metadata().is_ok() {
            return Err(Failure::new(format!("session {} already exists", saved.display())).into());
        }
        if self.status.is_some() {
            return self.signal(&DaemonRequest::Save(name.to_owned()));
        }
        if !(current.exists() && Claim::new(Some(&self.session_dir))?.save_as(name)?) {
            cli::tell(format!(
                "{} doesn't exist: nothing to save",
                current.display()
            ));
        }
        Ok(())
    }

    /// Lets sudo's caller read the session `name`, whoever started the daemon that writes it.
    pub fn share(&self, name: &OsStr) {
        sampledb::share_with_sudo_caller(&self.session_dir, name)
            .iter()
            .for_each(cli::tell);
    }

    fn session(&self, name: impl AsRef<Path>) -> PathBuf {
        self.session_dir.join("samples").join(name)
    }

    fn stop_by(&self, request: &DaemonRequest) -> Result<()> {
        match self.try_ask(request)? {
            Some(before) if before.is_sampling => say("Stopping profiling.")?,
            Some(_) => {}
            None => cli::tell("Daemon not running"),
        }
        Ok(())
    }

    fn signal(&self, request: &DaemonRequest) -> Result<()> {
        self.ask(request)?;
        say("Signalling daemon... done")
    }

    fn ask(&self, request: &DaemonRequest) -> Result<Status> {
        self.try_ask(request)?.context("the daemon has just ended")
    }

    fn try_ask(&self, request: &DaemonRequest) -> Result<Option<Status>> {
        Channel::open(&self.session_dir)?.map_or(Ok(None), |channel| {
            channel.ask(request, cli::tell).map_err(failure)
        })
    }
}

/// The daemon's own words for a failure are printed as they stand.
fn failure(error: daemon::Error) -> anyhow::Error {
    match error {
        daemon::Error::Failed(message) => Failure::new(message).into(),
        other => other.into(),
    }
}

/// Returns when the daemon is ready or has failed: either way, it then lets go of its stderr.
fn spawn(flags: &Flags) -> Result<()> {
    let program = beside_us("oprofiled")?;
    let (mut messages, stderr) = std::io::pipe()?;
    Command::new(&program)
        .arg("--detach")
        .args(flags.verbose.then_some("--verbose"))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(stderr)
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let mut text = Vec::new();
    messages.read_to_end(&mut text)?;
    String::from_utf8_lossy(&text).lines().for_each(cli::tell);
    Ok(())
}

/// The path of another of the tools. It is never looked for on the `PATH`, where it might be OProfile's.
pub fn beside_us(tool: &str) -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(tool))
}

/// Prints a line. A closed pipe must not keep an action from being done, so it is no error.
pub fn say(line: impl AsRef<str>) -> Result<()> {
    match writeln!(io::stdout(), "{}", profile::printable(line.as_ref())) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}
