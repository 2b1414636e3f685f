//! Reading the sessions and archives that a specification names.

use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use analysis::{Cut, Query, Request, Specification, SpecificationError};
use rayon::prelude::*;
use sampledb::{Session, SessionStore};
use symbols::Locator;

use crate::chosen::{Chosen, ChosenSessions};
use crate::sum::{SessionReader, SessionSum};
use crate::{Error, Loaded, Observer, Result, no_match, notices};

/// So many sessions are summed on all cores, and then added to the rest. Partial sums repeat each other,
/// and this bounds their memory.
const SESSIONS_AT_ONCE: usize = 512;

/// What sessions are read for, beyond what the query asks of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadFor {
    /// Like `Report`, where only the frames that samples fell in are looked at. A sum may lack callers.
    Flat,
    /// A report, which has only those slices and labels that the query divides by.
    Report,
    /// Statistics over runs, which slices tell apart.
    Changes,
    /// Findings or a page, which take all slices, labels and conditions.
    Everything,
    /// A copy, in which the sessions stay apart.
    Archive,
}

/// Parses the words of a command line, in which the path of a file also stands for that file.
pub fn request(words: &[OsString]) -> Result<Request, SpecificationError> {
    Request::parse(words, |path| path.canonicalize().ok())
}

/// Reads the sessions of `query`, and warns of what is wrong with them.
pub fn read_sessions(
    query: Query,
    mut locations: Vec<SessionStore>,
    locator: Locator,
    purpose: ReadFor,
    observer: &impl Observer,
) -> Result<Loaded> {
    let spec = &query.spec;
    let with_timeline = locations[0].clone();
    if matches!(purpose, ReadFor::Flat | ReadFor::Report) && !query.needs_timeline() {
        locations = Vec::from_iter(locations.into_iter().map(SessionStore::without_timeline));
    }
    let (chosen, runs) = observer.during("Reading samples", || {
        let chosen = ChosenSessions::new(spec, &locations)?;
        let runs = spec
            .time_range()
            .map(|_| sampled_runs(&chosen.list, &locations));
        Result::<_>::Ok((chosen, runs.unwrap_or_default()))
    })?;
    let reader = SessionReader {
        query: &query,
        locations: &locations,
        purpose,
        cut: Cut::new(spec, &runs, chosen.recording_end),
        is_alone: chosen.list.len() == 1,
        observer,
    };
    let mut sum = sum_of(chosen.list, &reader)?;

    sum.notices
        .into_iter()
        .for_each(|notice| observer.tell(notice));
    (sum.descriptions
        .iter()
        .try_for_each(|text| observer.print(text)))
    .map_err(Error::Observer)?;
    let Some(sampled) = sum.sampled else {
        sum.empty.extend(sum.idle);
        return Err(no_match::no_samples(&sum.empty, &locations));
    };
    (sum.empty.iter()).for_each(|session| observer.tell(notices::empty_session(session)));
    sampled.lacks.check(observer)?;
    let (scope, notices) = reader.cut.scope(sampled.cut)?;
    notices.into_iter().for_each(|notice| observer.tell(notice));
    if spec.archives.is_empty() {
        sampled.cgroups.search(&locator, with_timeline);
    }
    Ok(Loaded {
        query,
        scope,
        locator,
        locations,
        sum: sampled.profile,
        modes: sampled.modes,
        sessions: sampled.apart,
    })
}

/// The sum of all `chosen` sessions, or the first of their errors.
fn sum_of<O: Observer>(chosen: Vec<Chosen>, reader: &SessionReader<O>) -> Result<SessionSum> {
    let done = AtomicUsize::new(0);
    let read = |chosen| {
        done.fetch_add(1, Ordering::Relaxed);
        reader.read(chosen)
    };
    let append = |sum: Result<_>, later: Result<_>| Ok(reader.append(sum?, later?));
    reader
        .observer
        .counting("Reading samples", &done, chosen.len(), || {
            let (mut sum, mut rest) = (SessionSum::default(), chosen.into_iter());
            loop {
                let next = Vec::from_iter(rest.by_ref().take(SESSIONS_AT_ONCE));
                let later = match reader.is_alone {
                    // That spares a report the starting of threads.
                    true => next.into_iter().next().map(read),
                    false => next.into_par_iter().map(read).reduce_with(append),
                };
                match later {
                    Some(later) => sum = reader.append(sum, later?),
                    None => return Ok(sum),
                }
            }
        })
}

/// The times of the runs in those sessions that have samples. `time:` needs them all before it can cut
/// the first session. What cannot be read is left for the real reading to report.
fn sampled_runs(chosen: &[Chosen], locations: &[SessionStore]) -> Vec<Range<u64>> {
    let locations = Vec::from_iter(locations.iter().cloned().map(SessionStore::with_only_runs));
    let runs = |session: &Session| {
        let runs = session
            .profile
            .runs
            .iter()
            .filter(|_| session.has_samples());
        Vec::from_iter(runs.map(|run| run.started..run.ended))
    };
    let of_session = |chosen: &Chosen| match &chosen.read {
        Some(session) => runs(session),
        None => (locations[chosen.location].open_session_or_file(&chosen.name))
            .map_or(Vec::new(), |(_, session)| runs(&session)),
    };
    chosen.par_iter().flat_map_iter(of_session).collect()
}

/// The archives that `spec` names, or else `session_dir`, or else the default directory.
pub fn locations(
    spec: &Specification,
    session_dir: Option<&Path>,
    observer: &impl Observer,
) -> Result<Vec<SessionStore>> {
    let stores = if spec.archives.is_empty() {
        let named = session_dir.map(SessionStore::directory);
        vec![named.unwrap_or_else(SessionStore::default_directory)]
    } else {
        let open = |path| observer.during("Unpacking the archive", || SessionStore::archive(path));
        Result::<_, sampledb::Error>::from_iter(spec.archives.iter().map(open))?
    };
    stores.iter().try_for_each(SessionStore::check_readable)?;
    Ok(stores)
}
