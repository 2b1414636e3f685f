//! Reading the sessions and archives that a specification names.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use analysis::notices::shortcomings;
use analysis::{Query, Request, Specification, SpecificationError};
use sampledb::{Session, SessionStore};
use symbols::Locator;

use crate::session_names::session_names;
use crate::{
    Error, Loaded, LoadedSession, Observer, Result, containers, continuous, hints, no_match,
    notices, timeline,
};

/// What sessions are read for, beyond what the query asks of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadFor {
    /// A report, for which the timeline is only read if the query needs it.
    Report,
    /// Statistics over runs, which slices tell apart.
    Changes,
    /// A copy or a page, which keeps slices and labels.
    Copy,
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
    if purpose == ReadFor::Report && !query.needs_timeline() {
        locations = Vec::from_iter(locations.into_iter().map(SessionStore::without_timeline));
    }
    let (mut sessions, mut empty) = (Vec::new(), Vec::new());
    let (mut paths, mut recording_end) = (HashSet::new(), 0);
    let names = session_names(spec, &locations)?;
    for (index, location) in locations.iter().enumerate() {
        let read = || match continuous::open_by_time(spec, location)? {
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
            && let Some(notice) = notices::only_the_last_session(spec, only, location)
        {
            observer.tell(notice);
        }
        for (name, session) in read {
            // A session that is named by its path is the same one in every archive.
            if !paths.insert(session.path.clone()) {
                continue;
            }
            let shortcomings = shortcomings(&session.profile, Some(location.session_dir()));
            (session.warnings.iter().cloned().chain(shortcomings))
                .for_each(|notice| observer.tell(notice));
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
    empty
        .iter()
        .for_each(|session| observer.tell(notices::empty_session(session)));
    let all = sessions.iter_mut().map(|loaded| &mut loaded.session);
    let scope = timeline::cut_to_scope(Vec::from_iter(all), &query, recording_end, observer)?;
    if purpose == ReadFor::Changes {
        for (number, loaded) in (0..).zip(&mut sessions) {
            loaded.session.profile.keep_run_apart(number);
        }
    }
    if spec.archives.is_empty() {
        containers::search(&locator, with_timeline, &sessions);
    }
    Ok(Loaded {
        query,
        scope,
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
