//! `--repeat`: running a command several times, each time as it would run the first.

use std::io;
use std::num::NonZeroU16;
use std::process::ExitStatus;

use rustix::fs::{SeekFrom, seek};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::cli::Failure;

/// What a run changes for the next.
pub struct Repeats {
    pub count: u16,
    /// Where standard input stood, if it is a file.
    input: Option<u64>,
    /// The tools raise their own limit once the command is forked.
    descriptors: Rlimit,
}

impl Repeats {
    pub fn new(count: Option<NonZeroU16>) -> Self {
        Self {
            count: count.map_or(1, NonZeroU16::get),
            input: seek(io::stdin(), SeekFrom::Current(0)).ok(),
            descriptors: getrlimit(Resource::Nofile),
        }
    }

    /// Gets ready for a run after the first.
    pub fn restore(&self) -> io::Result<()> {
        if let Some(position) = self.input {
            seek(io::stdin(), SeekFrom::Start(position))?;
        }
        Ok(setrlimit(Resource::Nofile, self.descriptors)?)
    }

    /// The error for a series whose `run`, counted from 1, failed in the way that `how` says. Its
    /// status is 1, unless it is to be the command's `status`.
    pub fn failure(&self, tool: &str, run: u16, how: &str, status: Option<ExitStatus>) -> Failure {
        let count = self.count;
        let message = format!("{tool}: Stopped at run {run} of {count}, whose command {how}.");
        let status = status.map_or(1, crate::launcher::status_code);
        Failure::new(message).with_status(status.max(1))
    }
}

/// How a command that ended by itself failed, if it did.
pub fn how_it_failed(status: ExitStatus) -> Option<String> {
    use std::os::unix::process::ExitStatusExt;
    match (status.code(), status.signal()) {
        (Some(code @ 1..), _) => Some(format!("exited with status {code}")),
        (_, Some(signal)) => Some(format!("was killed by signal {signal}")),
        _ => None,
    }
}

pub const INTERRUPTED: &str = "was interrupted";
