//! The sessions that rotation has closed. Each is named by the second at which it began, in UTC, so
//! the order of the names is that of time.

use std::ffi::{OsStr, OsString};
use std::io::{BufReader, ErrorKind};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use jiff::Timestamp;
use profile::Run;

use crate::dir::{Dir, SESSION_FILE};
use crate::file::{self, Sections};
use crate::{CURRENT, PROFILE_FILE, Result};

pub(crate) const SECOND: u64 = 1_000_000_000;

/// The name for the second of `time`, which is in nanoseconds since 1970.
pub(crate) fn name_at(time: u64) -> String {
    let time = Timestamp::from_nanosecond(time.into()).unwrap_or_default();
    time.strftime("%Y%m%dT%H%M%SZ").to_string()
}

/// The first name from `time` on, after `prefix`, that is not taken in `samples`.
pub(crate) fn free_name(samples: &Dir, prefix: &str, time: u64) -> String {
    let mut names = (0..).map(|late| format!("{prefix}{}", name_at(time + late * SECOND)));
    names.find(|name| !samples.has(name)).unwrap_or_default()
}

pub(crate) fn is_rotated_name(name: &OsStr) -> bool {
    let is_in_place = |(&byte, &model): (&u8, &u8)| match model {
        b'0' => byte.is_ascii_digit(),
        _ => byte == model,
    };
    name.len() == 16 && (name.as_bytes().iter().zip(b"00000000T000000Z")).all(is_in_place)
}

/// The names in `samples` that look like those of rotated sessions, oldest first.
pub(crate) fn names(samples: &Dir) -> Result<Vec<OsString>> {
    let mut names = samples.entries()?;
    names.retain(|name| is_rotated_name(name));
    Ok(names)
}

/// The name of the empty file that lets retention delete the session `name`. It includes `name`, so
/// a session that the user renames or copies is never deleted.
fn marker(name: &OsStr) -> String {
    format!(".rotated-{}", name.display())
}

pub(crate) fn mark(session: &Dir, name: &str) -> Result<()> {
    if !is_marked(session, name.as_ref()) {
        session.create(marker(name.as_ref()), b"", SESSION_FILE)?;
    }
    Ok(())
}

pub(crate) fn is_marked(session: &Dir, name: &OsStr) -> bool {
    session.has(marker(name))
}

/// The runs of a session, without decoding its samples. There are none if it cannot be read.
pub(crate) fn runs_of(session: &Dir) -> Vec<Run> {
    let mut sections = Sections {
        only_runs: true,
        ..Sections::default()
    };
    let file = session.file(PROFILE_FILE).ok();
    let file = file.filter(|&(_, size)| size <= file::MAX_FILE_SIZE);
    let read = file.and_then(|(f, _)| file::read_sections(BufReader::new(f), &mut sections).ok());
    read.map(|stored| stored.profile.runs.to_vec())
        .unwrap_or_default()
}

fn span(runs: &[Run]) -> Option<Range<u64>> {
    let spans = runs.iter().map(|run| run.started..run.ended);
    spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// The time from the start of the session `name` to its end.
pub(crate) fn span_of(samples: &Dir, name: &OsStr) -> Option<Range<u64>> {
    span(&runs_of(&samples.dir(name).ok()?))
}

/// Renames `current` by the time at which it began, and marks it if a rotating recorder made it.
pub(crate) fn close_current(samples: &Dir) -> Result<()> {
    let (session, runs) = match samples.dir_if_any(CURRENT) {
        Ok(None) => return Ok(()),
        Ok(Some(session)) => {
            let runs = runs_of(&session);
            (Some(session), runs)
        }
        // Another user's session can be renamed, though it cannot be read.
        Err(error) if error.is(ErrorKind::PermissionDenied) => (None, Vec::new()),
        Err(error) => return Err(error),
    };
    let now = || Timestamp::now().as_nanosecond() as u64;
    let name = free_name(samples, "", span(&runs).map_or_else(now, |span| span.start));
    let rotates = |run: &Run| run.rotation.is_some();
    if let Some(session) = session.filter(|_| !runs.is_empty() && runs.iter().all(rotates)) {
        mark(&session, &name)?;
    }
    samples.rename(CURRENT, samples, name)
}
