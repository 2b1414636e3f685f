//! Reading the sessions and archives that a specification names.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use analysis::{By, Narrowed, Specification, shortcomings};
use sampledb::{Session, SessionStore};
use sources::SourceSearch;
use symbols::Locator;

use crate::{Error, Observer, Result, containers, continuous, hints, no_match, timeline};

/// What sessions are read for, beyond what the specification asks of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A report of totals, for which slices and labels need not be read.
    Totals,
    Breakdown(By),
    /// Statistics over runs, which slices tell apart.
    Changes(Option<By>),
    /// A copy or a page, which keeps slices and labels.
    Copy,
}

pub struct Loaded {
    pub locator: Locator,
    pub locations: Vec<SessionStore>,
    /// The sessions that held samples before they were narrowed. There is at least one.
    pub sessions: Vec<LoadedSession>,
    pub narrowed: Narrowed,
}

pub struct LoadedSession {
    pub name: OsString,
    /// An index into [`Loaded::locations`].
    pub location: usize,
    /// The session, less what `time:`, `thread:`, `cgroup:` and `state:` leave out.
    pub session: Session,
}

/// Reads the sessions of `spec`, and warns of what is wrong with them.
pub fn read_sessions(
    spec: &Specification,
    mut locations: Vec<SessionStore>,
    locator: Locator,
    purpose: Purpose,
    observer: &impl Observer,
) -> Result<Loaded> {
    let narrowing = spec.narrowing()?;
    let (by, needs_timeline) = match purpose {
        Purpose::Totals => (None, false),
        Purpose::Breakdown(by) => (Some(by), !matches!(by, By::Tgid | By::Cpu)),
        Purpose::Changes(by) => (by, true),
        Purpose::Copy => (None, true),
    };
    let with_timeline = locations[0].clone();
    if !needs_timeline && narrowing.words().is_empty() {
        locations = Vec::from_iter(locations.into_iter().map(SessionStore::without_timeline));
    }
    let (mut sessions, mut empty) = (Vec::new(), Vec::new());
    let (mut paths, mut recording_end) = (HashSet::new(), 0);
    let names = session_names(spec, &locations)?;
    for (index, location) in locations.iter().enumerate() {
        let read = || match continuous::open_by_time(spec, narrowing.time(), location)? {
            Some(found) => {
                recording_end = recording_end.max(found.recorded.end);
                // Together they take the place of `current`, and so have its name.
                let sessions = found.sessions.into_iter();
                Ok(sessions
                    .map(|session| ("current".into(), session))
                    .collect())
            }
            None => Result::from_iter(names[index].iter().map(|name| open(location, name))),
        };
        let read: Vec<_> = observer.during("Reading samples", read)?;
        if let [(_, only)] = &read[..]
            && recording_end == 0
            && let Some(notice) = continuous::notice_of_others(spec, only, location)
        {
            observer.tell(notice);
        }
        for (name, session) in read {
            // A session that is named by its path is the same one in every archive.
            if !paths.insert(session.path.clone()) {
                continue;
            }
            let shortcomings = shortcomings(&session.profile, Some(location.session_dir()));
            session
                .warnings
                .iter()
                .for_each(|notice| observer.tell(notice));
            shortcomings.iter().for_each(|line| observer.tell(line));
            observer.opened(&session).map_err(Error::Observer)?;
            match session.profile.total() > 0 || session.profile.loose_arcs().len() > 0 {
                true => sessions.push(LoadedSession {
                    name,
                    location: index,
                    session,
                }),
                false => empty.push(session),
            }
        }
    }
    if sessions.is_empty() {
        return Err(no_match::no_samples(&empty, &locations));
    }
    for session in empty {
        observer.tell(format!(
            "warning: {} holds no samples",
            session.path.display()
        ));
    }
    let narrowed = timeline::narrow(&mut sessions, &narrowing, recording_end, by, observer)?;
    if matches!(purpose, Purpose::Changes(_)) {
        for (number, loaded) in (0..).zip(&mut sessions) {
            loaded.session.profile.keep_run_apart(number);
        }
    }
    if spec.archives.is_empty() {
        containers::search(&locator, with_timeline, &sessions);
    }
    Ok(Loaded {
        narrowed,
        locator,
        locations,
        sessions,
    })
}

fn open(location: &SessionStore, name: &OsStr) -> Result<(OsString, Session)> {
    location.open_session_or_file(name).map_err(|error| {
        let file = Some(Path::new(name)).filter(|path| path.is_file());
        match file.and_then(hints::unless_session) {
            Some(hint) => Error::NoSession(format!("{error}. {hint}")),
            None => error.into(),
        }
    })
}

impl Loaded {
    /// The error for a specification that selects none of the samples.
    pub fn no_match(&self, spec: &Specification) -> Error {
        let profiles: Vec<_> = self
            .sessions
            .iter()
            .map(|loaded| &loaded.session.profile)
            .collect();
        no_match::too_strict(spec, &profiles, &self.locations)
    }
}

/// A search for sources that knows the archives among `locations`, and the containers.
pub fn source_search(locations: &[SessionStore], locator: &Locator) -> SourceSearch {
    let archives = locations.iter().filter_map(|location| {
        Some((
            location.archive_root()?.to_owned(),
            location.holds_sources(),
        ))
    });
    SourceSearch::new(archives.collect()).with_locator(locator)
}

/// The archives that `spec` names, or else `session_dir`, or else the default directory.
pub fn locations(
    spec: &Specification,
    session_dir: Option<&Path>,
    observer: &impl Observer,
) -> Result<Vec<SessionStore>> {
    if spec.archives.is_empty() {
        let named = session_dir.map(SessionStore::directory);
        return Ok(vec![named.unwrap_or_else(SessionStore::default_directory)]);
    }
    let open = |path| Ok(observer.during("Unpacking the archive", || SessionStore::archive(path))?);
    spec.archives.iter().map(open).collect()
}

/// The sessions to read from each of `locations`.
fn session_names(spec: &Specification, locations: &[SessionStore]) -> Result<Vec<Vec<OsString>>> {
    let list = |location: &SessionStore| match spec.has_session_patterns() {
        true => location.session_names(),
        false => Vec::new(),
    };
    let stored = Vec::from_iter(locations.iter().map(list));
    let mut names = vec![Vec::new(); locations.len()];
    for item in &spec.sessions {
        let found = Vec::from_iter(stored.iter().map(|all| spec.sessions_for(item, all)));
        if found.iter().all(Option::is_none) {
            let cause = format!("session:{} matches no session.", item.display());
            return Err(no_match::no_sessions(&cause, locations));
        }
        for (names, found) in names.iter_mut().zip(found) {
            names.extend(found.into_iter().flatten());
        }
    }
    if names.iter().all(Vec::is_empty) {
        let cause = "session-exclude: leaves no session.";
        return Err(no_match::no_sessions(cause, locations));
    }
    Ok(names)
}
