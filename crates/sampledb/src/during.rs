//! Finding the sessions of a continuous recording that overlap a stretch of time.

use std::ffi::{OsStr, OsString};
use std::ops::Range;

use crate::rotated::{SECOND, name_at, names, runs_of, span_of};
use crate::{CURRENT, Result, Session, SessionStore};

/// After a step of the clock, sessions overlap and take turns by name. So a search goes on until
/// this many sessions in a row lie outside its range.
const MISSES: usize = 3;

/// The sessions of a stretch of time.
#[derive(Debug)]
pub struct SessionsDuring {
    /// From the start of the first rotated session to the end of the last, or of `current`.
    pub recorded: Range<u64>,
    /// The names of the rotated sessions that overlap the stretch, oldest first.
    pub closed: Vec<OsString>,
    /// `current`, if it overlaps the stretch. It has been read, since it may be closed at any moment.
    pub current: Option<Session>,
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

    /// Finds the rotated sessions and `current`, as far as they overlap the times that `choose`
    /// picks from those recorded. All times are in nanoseconds since 1970. It is `None` if no
    /// session was rotated.
    pub fn find_during(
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
        // The recording may have gone on since its last checkpoint.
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

        let start = |session: &Session| Some(session.profile.runs.first()?.started);
        // If it has been closed, its name is that of its start, or of a later second.
        let is_closed = |started: u64| {
            let name = OsString::from(name_at(started));
            let mut later = chosen.iter().filter(|&other| *other >= name);
            later.any(|other| span_of(other).is_some_and(|span| span.start == started))
        };
        let current = current.filter(|current| start(current).is_some_and(|at| !is_closed(at)));
        Ok(Some(SessionsDuring {
            recorded,
            closed: chosen,
            current,
        }))
    }

    /// Reads all sessions that [`find_during`](Self::find_during) finds, oldest first.
    pub fn open_during(
        &self,
        choose: impl FnOnce(&Range<u64>) -> Range<u64>,
    ) -> Result<Option<Vec<Session>>> {
        let open = |found: SessionsDuring| {
            let closed = found.closed.iter().map(|name| self.open(name));
            closed.chain(found.current.map(Ok)).collect()
        };
        self.find_during(choose)?.map(open).transpose()
    }
}
