//! `--repeat`: running a command several times, each time as it would run the first.

use std::num::NonZeroU16;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Result, bail};
use host::{DescriptorLimit, InputError, RepeatedInput};

use crate::cli::Failure;
use crate::launcher::{SharedFlags, status_code};

pub const INTERRUPTED: &str = "was interrupted";

/// How one run ended.
pub struct RunOutcome {
    /// The command's status, if there was a command.
    pub status: Option<ExitStatus>,
    /// How the command failed, in words that follow "whose command".
    pub failure: Option<String>,
}

/// Calls `run` as often as `flags` ask, with the run's number from 1, and returns the tool's exit
/// code. Under `--repeat`, a run that fails ends the series with an error.
pub fn run_series(
    tool: &str,
    flags: &SharedFlags,
    mut run: impl FnMut(u16) -> Result<RunOutcome>,
) -> Result<ExitCode> {
    let count = flags.repeat.map_or(1, NonZeroU16::get);
    let refuse = |error| refusal(tool, &error);
    let input = (count > 1).then(|| RepeatedInput::of_command(&flags.command));
    let mut input = input.transpose().map_err(refuse)?;
    // Each run raises this process's limit after its fork, and the next fork must not inherit that.
    let descriptors = DescriptorLimit::get();
    let mut code = 0;
    for number in 1..=count {
        if number > 1 {
            descriptors.set()?;
        }
        let outcome = match &mut input {
            Some(input) => input.feed(|| run(number)).map_err(refuse)??,
            None => run(number)?,
        };
        let status = outcome.status.filter(|_| flags.exit_status);
        code = status.map_or(0, status_code);
        if let (Some(how), Some(_)) = (outcome.failure, flags.repeat) {
            let message =
                format!("{tool}: Stopped at run {number} of {count}, whose command {how}.");
            bail!(Failure::new(message).with_status(code.max(1)));
        }
    }
    Ok(ExitCode::from(code))
}

fn refusal(tool: &str, error: &InputError) -> Failure {
    let other_cure = match error {
        InputError::Unkept(_) => ", or set TMPDIR to a directory with room",
        _ => "",
    };
    Failure::new(format!(
        "{tool}: --repeat gives each run the same input, but {error}.\n\
         Write the input to a file and give that instead (COMMAND < FILE){other_cure}."
    ))
}

/// How a command that ended by itself failed, if it did.
pub fn how_it_failed(status: ExitStatus) -> Option<String> {
    match (status.code(), status.signal()) {
        (Some(code @ 1..), _) => Some(format!("exited with status {code}")),
        (_, Some(signal)) => Some(format!("was killed by signal {signal}")),
        _ => None,
    }
}
