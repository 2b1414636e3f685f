//! The sessions that rotation has closed. Each is named by the second at which it began, in UTC, so
//! the order of the names is that of time.

use std::ffi::{OsStr, OsString};
use std::io::BufReader;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use jiff::Timestamp;
use profile::Run;

use crate::dir::{Dir, SHARED_FILE};
use crate::file::{self, Sections};
use crate::{CURRENT, Claim, PROFILE_FILE, Result, Session, SessionStore};

const SECOND: u64 = 1_000_000_000;
/// After a step of the clock, sessions overlap and take turns by name. So a search goes on until
/// so many in a row lie outside its range.
const MISSES: usize = 3;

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

/// The empty file that lets retention delete a session. It holds only for as long as the session
/// has that `name`, so a session that is renamed or copied is the user's.
fn marker(name: &OsStr) -> String {
    format!(".rotated-{}", name.display())
}

pub(crate) fn mark(session: &Dir, name: &str) -> Result<()> {
    if !is_marked(session, name.as_ref()) {
        session.create(marker(name.as_ref()), b"", SHARED_FILE)?;
    }
    Ok(())
}

pub(crate) fn is_marked(session: &Dir, name: &OsStr) -> bool {
    session.has(marker(name))
}

/// The runs of a session, without decoding its samples. There are none if it cannot be read.
fn runs_of(session: &Dir) -> Vec<Run> {
    let mut sections = Sections {
        only_runs: true,
        ..Sections::default()
    };
    let file = session.file(PROFILE_FILE).ok();
    let file = file.filter(|&(_, size)| size <= file::MAX_FILE_SIZE);
    let read = file.and_then(|(f, _)| file::read_sections(BufReader::new(f), &mut sections).ok());
    read.map(|stored| stored.profile.runs).unwrap_or_default()
}

fn span(runs: &[Run]) -> Option<Range<u64>> {
    let spans = runs.iter().map(|run| run.started..run.ended);
    spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// The time from the start of the session `name` to its end.
pub(crate) fn span_of(samples: &Dir, name: &OsStr) -> Option<Range<u64>> {
    span(&runs_of(&samples.dir(name).ok()?))
}

impl Claim {
    /// Gives the `current` of an earlier recorder its name by time. Unless that recorder rotated
    /// too, retention never deletes it.
    pub fn close_current(&self) -> Result<()> {
        let samples = &self.lock.samples;
        let Some(session) = samples.dir_if_any(CURRENT)? else {
            return Ok(());
        };
        let runs = runs_of(&session);
        let now = || Timestamp::now().as_nanosecond() as u64;
        let name = free_name(samples, "", span(&runs).map_or_else(now, |span| span.start));
        let rotates = |run: &Run| run.rotation.is_some();
        if !runs.is_empty() && runs.iter().all(rotates) {
            mark(&session, &name)?;
        }
        samples.rename(CURRENT, samples, name)
    }
}

/// The sessions of a stretch of time.
#[derive(Debug)]
pub struct SessionsDuring {
    /// From the start of the first rotated session to the end of the last, or of `current`.
    pub recorded: Range<u64>,
    /// Those that overlap the stretch, oldest first.
    pub sessions: Vec<Session>,
}

impl SessionStore {
    /// How many sessions rotation has closed.
    pub fn rotated_sessions(&self) -> usize {
        let names = (self.samples().ok().flatten()).and_then(|samples| names(&samples).ok());
        names.map_or(0, |names| names.len())
    }

    /// Whether `current` was recorded without rotation.
    pub fn ends_in_a_plain_run(&self) -> bool {
        let current = (self.samples().ok().flatten()).and_then(|s| s.dir(CURRENT).ok());
        let runs = current.as_ref().map(runs_of).unwrap_or_default();
        runs.last().is_some_and(|run| run.rotation.is_none())
    }

    /// Reads the rotated sessions and `current`, as far as they overlap the times that `choose`
    /// picks from those recorded. All times are in nanoseconds since 1970. It is `None` if no
    /// session was rotated.
    pub fn open_during(
        &self,
        choose: impl FnOnce(&Range<u64>) -> Range<u64>,
    ) -> Result<Option<SessionsDuring>> {
        let Some(samples) = self.samples()? else {
            return Ok(None);
        };
        // `current` always goes first. If it is closed meanwhile, it is then among the names.
        let open = span_of(&samples, CURRENT.as_ref());
        let mut all = names(&samples)?;
        let span_of = |name: &OsString| span_of(&samples, name);
        let ends = [
            all.iter().find_map(span_of),
            all.iter().rev().find_map(span_of),
        ];
        let [Some(first), Some(last)] = ends else {
            return Ok(None);
        };
        let end = open
            .as_ref()
            .map_or(last.end, |open| open.end.max(last.end));
        let recorded = first.start..end;
        let times = choose(&recorded);
        let overlaps = |span: &Range<u64>| span.start < times.end && times.start < span.end;

        let mut current = None;
        // It may have gone on since its last checkpoint.
        if open.is_some_and(|open| overlaps(&(open.start..open.end.saturating_add(SECOND)))) {
            current = Some(self.open(CURRENT.as_ref())?);
            all = names(&samples)?;
        }
        let position = |time| {
            let name = name_at(time);
            all.partition_point(|other| other.as_os_str() < OsStr::new(&name))
        };
        let (from, to) = (position(times.start), position(times.end));
        let beyond = |names: &mut dyn Iterator<Item = &OsString>| {
            let (mut found, mut misses) = (Vec::new(), 0);
            while let Some(name) = names.next().filter(|_| misses < MISSES) {
                misses += 1;
                if span_of(name).is_some_and(|span| overlaps(&span)) {
                    found.push(name.clone());
                    misses = 0;
                }
            }
            found
        };
        let to = to.max(from);
        let mut chosen = beyond(&mut all[..from].iter().rev());
        chosen.reverse();
        chosen.extend_from_slice(&all[from..to]);
        chosen.extend(beyond(&mut all[to..].iter()));

        let mut sessions: Vec<_> = Result::from_iter(chosen.iter().map(|name| self.open(name)))?;
        let start = |session: &Session| session.profile.runs.first().map(|run| run.started);
        let is_new = |current: &Session| sessions.iter().all(|s| start(s) != start(current));
        let current = current.filter(|current| start(current).is_some() && is_new(current));
        sessions.extend(current);
        Ok(Some(SessionsDuring { recorded, sessions }))
    }
}
