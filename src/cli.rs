//! What every tool does alike: parsing flags, the version line, failures and exit statuses.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::error::{ContextKind, ErrorKind};

/// A failure whose text and status scripts rely on. It is printed as it stands.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// A failure with status 1.
    pub fn new(message: impl ToString) -> Self {
        Self {
            status: 1,
            message: message.to_string(),
        }
    }

    pub fn with_status(self, status: u8) -> Self {
        Self { status, ..self }
    }
}

/// Runs a tool, prints its error and picks the exit status. A closed pipe is no failure.
pub fn main(run: fn() -> Result<ExitCode>) -> ExitCode {
    run().unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        let failure = error
            .downcast()
            .unwrap_or_else(|error| Failure::new(format!("{} error: {error:#}", argv0())));
        tell(&failure);
        ExitCode::from(failure.status)
    })
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Gives `tool` its flags, unless they ask for help or the version. As in OProfile, a repeated
/// option keeps its last value, and a value may start with a dash.
pub fn with_flags<F: clap::Parser>(tool: fn(F) -> Result<ExitCode>) -> Result<ExitCode> {
    let mut command = F::command().args_override_self(true).mut_args(|arg| {
        let is_option = !arg.is_positional() && arg.get_action().takes_values();
        arg.allow_hyphen_values(is_option)
    });
    let error = match command.try_get_matches_from_mut(std::env::args_os()) {
        Ok(matches) => return tool(F::from_arg_matches(&matches)?),
        Err(error) => error,
    };
    match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::DisplayVersion, _) => print_version(),
        (ErrorKind::DisplayHelp, _) => {
            write!(io::stdout(), "{}", command.render_help()).context("cannot write the help")?;
            Ok(ExitCode::SUCCESS)
        }
        (ErrorKind::UnknownArgument, Some(word)) => {
            let help = command.render_help().to_string();
            let tool = command.get_name();
            bail!(Failure::new(format!(
                "{tool}: {word}: unknown option\n{}",
                help.trim_end()
            )))
        }
        _ => bail!(Failure::new(format!(
            "{}: {}",
            command.get_name(),
            error.to_string().trim_end()
        ))),
    }
}

/// Prints a message and a newline on stderr, with control characters spelled out. Unlike
/// `eprintln!`, it survives a terminal that has hung up.
pub fn tell(message: impl std::fmt::Display) {
    let message = message.to_string();
    let lines = message
        .split('\n')
        .map(|line| profile::printable(line) + "\n");
    let _ = io::stderr().write_all(lines.collect::<String>().as_bytes());
}

/// The name that the tool was called by.
pub fn argv0() -> String {
    std::env::args_os()
        .next()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Prints the version line, in the form that scripts match.
pub fn print_version() -> Result<ExitCode> {
    print_version_as(&argv0())
}

pub fn print_version_as(name: &str) -> Result<ExitCode> {
    let (date, version) = (env!("BUILD_DATE"), env!("CARGO_PKG_VERSION"));
    writeln!(
        io::stdout(),
        "{name}: oprofile 1.5.0 compiled on {date} (oprofile-rs {version})"
    )?;
    Ok(ExitCode::SUCCESS)
}
