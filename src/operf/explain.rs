//! What operf says last: the findings, or on a terminal what to run next.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use analysis::findings::opreport_command;
use profile::{Profile, Unit};

use super::flags::Flags;
use crate::cli::tell;

/// `last_run` has the events and the books of the last run. A profile that cannot be explained is no
/// failure of the recording.
pub fn conclude(flags: &Flags, last_run: &Profile) {
    let session_dir = flags.session_dir.as_ref().map(|directory| {
        let mut flag = OsString::from("--session-dir=");
        flag.push(directory);
        flag
    });
    if flags.explain {
        tell("");
        if let Err(error) = crate::opreport::explain::tell(session_dir) {
            tell(format_args!(
                "operf: there is nothing to explain: {error:#}"
            ));
        }
    } else if io::stderr().is_terminal() {
        let flag = session_dir.map(|flag| flag.display().to_string());
        let report = match flags.trace.is_empty() {
            true => "--explain",
            false => "--by=call",
        };
        let command = opreport_command([report].into_iter().chain(flag.as_deref()));
        tell(match share_running(last_run) {
            Some(share @ ..0.5) if !flags.target.system_wide && flags.trace.is_empty() => format!(
                "The program was running for only {:.0}% of the time. To see what it waited for, \
                 record with: operf --explain",
                share * 100.0
            ),
            _ => format!("Next: {command}"),
        });
    }
}

/// The CPU time of a run as a share of its length, if that was measured and is long enough to tell.
fn share_running(profile: &Profile) -> Option<f64> {
    const LEAST_LENGTH: u64 = 200_000_000;
    let run = profile.runs.last().filter(|run| run.rotation.is_none())?;
    let length = Some(run.ended.saturating_sub(run.started)).filter(|&l| l >= LEAST_LENGTH)?;
    let (timer, _) = (profile.events()).find(|(_, event)| event.unit == Unit::CpuTime)?;
    Some(profile.books.coverage.get(&timer)?.counted as f64 / length as f64)
}
