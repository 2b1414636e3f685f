//! What operf and ocount do alike: GNU-style flags, and running a command.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, Write};
use std::num::NonZeroU16;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::error::ContextKind;
use clap::{CommandFactory, FromArgMatches};
use host::{Child, Pending, Process, Signals};
use profile::Notice;
use rustix::fs::{Access, getxattr};
use rustix::process::{getgid, getuid};

use crate::cli::{self, Failure, tell};

/// The flags that both tools have.
#[derive(Clone, Debug, clap::Args)]
pub struct SharedFlags {
    /// Exit with the command's status instead of 0
    #[arg(long)]
    pub exit_status: bool,
    /// Run the command so many times, for statistics
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroU16>,
    /// Print the version
    #[arg(short, long)]
    version: bool,
    /// Print this help
    #[arg(short, long)]
    help: bool,
    /// Print the usage line
    #[arg(short, long, alias = "u")]
    usage: bool,
    /// The command to run, and its arguments
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

impl SharedFlags {
    /// The command, if one was given to the tool whose flags are `F`.
    pub fn find_command<F: CommandFactory>(&self) -> Result<Option<Command>, Failure> {
        self.check_repeat::<F>()?;
        find_command::<F>(&self.command)
    }

    pub fn check_repeat<F: CommandFactory>(&self) -> Result<(), Failure> {
        match self.command.is_empty() && self.repeat.is_some() {
            true => Err(usage_error::<F>("--repeat needs a command.")),
            false => Ok(()),
        }
    }
}

/// The command of `words`, if any were given to the tool whose flags are `F`.
pub fn find_command<F: CommandFactory>(words: &[OsString]) -> Result<Option<Command>, Failure> {
    let command = (words.split_first()).map(|(name, arguments)| Command::find(name, arguments));
    command.transpose().map_err(usage_error::<F>)
}

/// `message`, followed by the usage lines of the tool whose flags are `F`.
pub fn usage_error<F: CommandFactory>(message: impl std::fmt::Display) -> Failure {
    Failure::new(format!("{message}\n{}", usage::<F>()))
}

fn usage<F: CommandFactory>() -> String {
    let command = F::command();
    let line = command
        .get_overridden_usage()
        .map(ToString::to_string)
        .unwrap_or_default();
    format!(
        "usage: {line}\nSee {} man page for details.",
        command.get_name()
    )
}

/// Gives `tool` its flags and the signals, unless the flags ask for help or the version. OProfile
/// gives help on stderr, with status 1.
pub fn with_flags<F: clap::Parser>(tool: fn(F, Signals) -> Result<ExitCode>) -> Result<ExitCode> {
    // First of all, so that an early SIGINT is neither lost nor fatal.
    let signals = Signals::take_over()?;
    let command = F::command().infer_long_args(true).args_override_self(true);
    let matches = command.clone().try_get_matches().map_err(|error| {
        // The hidden aliases only keep abbreviations working, and must not be suggested.
        let without_aliases = || {
            command
                .mut_args(|arg| arg.alias(None))
                .try_get_matches()
                .err()
        };
        let plainer = error
            .get(ContextKind::SuggestedArg)
            .and_then(|_| without_aliases());
        let is_same_word = |other: &clap::Error| {
            other.get(ContextKind::InvalidArg) == error.get(ContextKind::InvalidArg)
        };
        let text = plainer.filter(is_same_word).unwrap_or(error).to_string();
        let cause = text.split("\nUsage:").next().unwrap_or_default().trim_end();
        let cause = cause.trim_start_matches("error: ");
        usage_error::<F>(format_args!("{}: {cause}", cli::argv0()))
    })?;
    let shared = SharedFlags::from_arg_matches(&matches)?;
    if shared.version {
        return cli::print_version();
    }
    if shared.help {
        let options = F::command().help_template("\n\n{options}").render_help();
        let options = options.to_string();
        let help = format!("{}\n\n{}", usage::<F>(), options.trim_matches('\n'));
        bail!(Failure::new(help));
    }
    if shared.usage {
        bail!(Failure::new(usage::<F>()));
    }
    tool(F::from_arg_matches(&matches)?, signals)
}

/// Tells scripts how to stop `activity`. They poll for this line, so it is flushed at once.
pub fn announce_stop_command(tool: &str, activity: &str) {
    let pid = std::process::id();
    let line = format!("{tool}: Press Ctl-c or 'kill -SIGINT {pid}' to stop {activity}\n");
    // The run is worth more than this line.
    let _ = io::stdout().write_all(line.as_bytes());
}

#[derive(Debug)]
pub struct Command {
    /// Absolute, with links and `..` kept.
    pub program: PathBuf,
    /// The command as it was typed. A program may find its files by the first word.
    words: Vec<OsString>,
}

impl Command {
    /// Finds the program of a command, or says why there is none.
    pub fn find(name: &OsString, arguments: &[OsString]) -> Result<Self, String> {
        let (path, shown) = (Path::new(name), name.display());
        let program = if name.as_encoded_bytes().contains(&b'/') {
            let exists = path.metadata().map(|_| path.to_owned());
            exists.map_err(|error| format!("Non-existent app name \"{shown}\": {error}"))?
        } else {
            let directories = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
            let runnable = |file: &PathBuf| {
                file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok()
            };
            let found = std::env::split_paths(&directories)
                .map(|d| d.join(name))
                .find(runnable);
            found.ok_or_else(|| {
                format!(
                    "Problem finding app name {shown}. Aborting.\n\
                     No directory in PATH has such a program; give its path instead."
                )
            })?
        };
        let program = std::path::absolute(&program).map_err(|error| format!("{shown}: {error}"))?;
        Ok(Self {
            program,
            words: [name].into_iter().chain(arguments).cloned().collect(),
        })
    }

    pub fn arguments(&self) -> &[OsString] {
        &self.words[1..]
    }

    pub fn prepend_argument(&mut self, argument: OsString) {
        self.words.insert(1, argument);
    }

    pub fn fork(&self, signals: &Signals) -> Result<Pending, host::Error> {
        Pending::fork(&self.program, &self.words, signals)
    }

    /// For a command that is to carry events of its own. A CPU's events see every program.
    pub fn warn_if_unmeasurable(&self) {
        if let Some(reason) = self.why_unmeasurable() {
            let evidence = format!(
                "{} {reason}, and the kernel stops measuring a process that starts such a program.",
                self.program.display()
            );
            tell(
                Notice::warning(evidence).with_cure("Use --system-wide, or attach to it as root."),
            );
        }
    }

    /// At an exec that makes a process undumpable, the kernel closes its events without a word.
    fn why_unmeasurable(&self) -> Option<&'static str> {
        let file = self.program.metadata().ok().filter(Metadata::is_file)?;
        let has = |bit| file.mode() & bit != 0;
        let may = |access| rustix::fs::access(&self.program, access).is_ok();
        let capabilities = || getxattr(&self.program, "security.capability", &mut [0_u8; 0]);
        if has(libc::S_ISUID) && file.uid() != getuid().as_raw() {
            Some("is set-user-ID")
        } else if has(libc::S_ISGID) && file.gid() != getgid().as_raw() {
            Some("is set-group-ID")
        } else if !getuid().is_root() && capabilities().is_ok() {
            Some("has file capabilities")
        } else {
            (may(Access::EXEC_OK) && !may(Access::READ_OK)).then_some("is not readable")
        }
    }

    pub fn release(&self, pending: Pending) -> Result<Child, Failure> {
        pending.release().map_err(|error| {
            let cure = match error.raw_os_error() {
                Some(libc::EACCES) => "\nIt must be a file that you may execute (chmod +x).",
                Some(libc::ENOEXEC) => "\nIt must be a program for this machine, or start with #!.",
                Some(libc::ENOENT) => "\nThe interpreter or the loader that it names is missing.",
                _ => "",
            };
            Failure::new(format!("Failed to exec {self}: {error}{cure}"))
        })
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.program.display())?;
        self.words[1..]
            .iter()
            .try_for_each(|word| write!(f, " {}", word.display()))
    }
}

/// Says how the command failed, if it did. `subject` is the tool's name for it.
pub fn tell_failure(subject: &str, status: ExitStatus) {
    match (status.code(), status.signal()) {
        (Some(code @ 1..), _) => tell(format_args!(
            "{subject} exited with the following status: {code}"
        )),
        (_, Some(signal)) if signal != libc::SIGKILL => {
            tell(format_args!("{subject} killed by signal {signal}"));
        }
        _ => {}
    }
}

/// Says so if the command has left processes running, as a daemon does. They were not `measured`
/// any further, and `attach` is the start of a command line that would do that.
pub fn tell_of_survivors(child: &mut Child, measured: &str, attach: &str) {
    let survivors = child.survivors();
    if !survivors.is_empty() {
        let evidence = format!(
            "the command has ended, but processes that it started still run, and are no longer \
             {measured}.\n"
        );
        let cure = format!(
            "Keep the command in the foreground, or attach to them: {attach} {}",
            pid_list(&survivors)
        );
        tell(Notice::warning(evidence).with_cure(cure));
    }
}

/// The ids as a flag takes them. A long list is cut short.
pub fn pid_list(processes: &[Process]) -> String {
    const MOST: usize = 32;
    let ids = Vec::from_iter(
        processes
            .iter()
            .take(MOST)
            .map(|process| process.pid.to_string()),
    );
    match processes.len().saturating_sub(MOST) {
        0 => ids.join(","),
        more => format!("{} and {more} more", ids.join(",")),
    }
}

/// The command's status as a shell gives it.
pub fn status_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.unwrap_or(0) as u8
}

/// The number in `text`, times the factor of its suffix if it has one of `units`.
pub fn amount(text: &str, units: &[(char, f64)]) -> Option<f64> {
    let with_unit = |&(unit, factor)| Some((text.strip_suffix::<char>(unit)?, factor));
    let (number, factor) = units.iter().find_map(with_unit).unwrap_or((text, 1.0));
    Some(number.parse::<f64>().ok()? * factor)
}

/// Parses the value of a flag that takes a time.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0)];
    let seconds = amount(text, &units).filter(|seconds| (0.0..CENTURY).contains(seconds));
    (seconds.map(Duration::from_secs_f64))
        .ok_or("give a number of seconds, such as 10 or 0.5, or a time such as 5s, 1m or 2h")
}
