//! What is kept of sessions once they have been read. Each session is added to a sum and dropped, so
//! memory follows the report and not the number of sessions.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use analysis::notices::shortcomings;
use analysis::{Cut, CutOutcome, Query};
use profile::{Notice, Profile};
use sampledb::{RecordedModes, Session, SessionStore};

use crate::chosen::Chosen;
use crate::containers::SampledCgroups;
use crate::timeline::Lacks;
use crate::{Error, LoadedSession, Observer, ReadFor, Result, hints, notices};

/// Some sessions, in the order in which they were chosen.
#[derive(Default)]
pub(super) struct SessionSum {
    pub notices: Vec<Notice>,
    /// What the observer has made of each session.
    pub descriptions: Vec<String>,
    pub empty: Vec<Session>,
    /// The empty sessions that are nothing to warn of, such as an idle minute.
    pub idle: Vec<Session>,
    /// `None` while no session has had samples.
    pub sampled: Option<Sampled>,
}

/// Some sessions that had samples before they were cut down.
pub(super) struct Sampled {
    pub profile: Profile,
    /// For an archive, the sessions in place of `profile`.
    pub apart: Vec<LoadedSession>,
    pub lacks: Lacks,
    pub cut: CutOutcome,
    pub modes: RecordedModes,
    pub cgroups: SampledCgroups,
}

pub(super) struct SessionReader<'a, O> {
    pub query: &'a Query,
    pub locations: &'a [SessionStore],
    pub purpose: ReadFor,
    pub cut: Cut<'a>,
    /// Whether there is only one session, which nothing is gained by making smaller.
    pub is_alone: bool,
    pub observer: &'a O,
}

impl<O: Observer> SessionReader<'_, O> {
    /// The sum of one session.
    pub fn read(&self, chosen: Chosen) -> Result<SessionSum> {
        let (spec, location) = (&self.query.spec, &self.locations[chosen.location]);
        let (name, mut session) = match chosen.read {
            Some(session) => (chosen.name, *session),
            // Sessions that are chosen by time take the place of `current`, and so have its name.
            None if chosen.is_chosen_by_time => ("current".into(), location.open(&chosen.name)?),
            None => open(location, &chosen.name)?,
        };
        let mut sum = SessionSum::default();
        let is_idle =
            chosen.is_chosen_by_time && !session.has_samples() && session.warnings.is_empty();
        if !chosen.is_chosen_by_time {
            sum.notices
                .extend(notices::only_the_last_session(spec, &session, location));
        }
        if !is_idle {
            sum.notices.extend(session.warnings.iter().cloned());
            sum.notices
                .extend(shortcomings(&session.profile, Some(location.session_dir())));
            sum.descriptions.extend(self.observer.describe(&session));
        }
        if !session.has_samples() {
            drop_conditions(&mut session.profile);
            (if is_idle {
                &mut sum.idle
            } else {
                &mut sum.empty
            })
            .push(session);
            return Ok(sum);
        }

        let lacks = Lacks::of(&session, self.query);
        let cut = self.cut.apply(&mut session.profile);
        let mut sampled = Sampled {
            profile: Profile::default(),
            apart: Vec::new(),
            lacks,
            cut,
            modes: RecordedModes::of(&[&session], |event| spec.admits_event(event)),
            cgroups: SampledCgroups::of(&name, &session.profile),
        };
        match self.purpose {
            ReadFor::Archive => sampled.apart.push(LoadedSession {
                name,
                location: chosen.location,
                session,
            }),
            _ => sampled.profile = self.needed_part(session.profile, chosen.number),
        }
        sum.sampled = Some(sampled);
        Ok(sum)
    }

    fn needed_part(&self, mut profile: Profile, number: u64) -> Profile {
        if self.purpose == ReadFor::Changes {
            profile.keep_run_apart(number);
        }
        if matches!(self.purpose, ReadFor::Flat | ReadFor::Report) && !self.is_alone {
            drop_conditions(&mut profile);
            self.query.coarsen(&mut profile);
        }
        // An interpreter's samples belong to a caller, which a flat sum is about to lose. The callers go
        // at once, since the selection would apply the view to them a second time.
        if self.purpose == ReadFor::Flat
            && !self.is_alone
            && let Some(viewed) = profile.in_view(self.query.frames)
        {
            profile = Profile::default();
            profile.merge_innermost(&viewed, 1);
        }
        profile
    }

    /// Adds `later`, whose sessions come after those of `sum`.
    pub fn append(&self, mut sum: SessionSum, later: SessionSum) -> SessionSum {
        sum.notices.extend(later.notices);
        sum.descriptions.extend(later.descriptions);
        sum.empty.extend(later.empty);
        sum.idle.extend(later.idle);
        match (&mut sum.sampled, later.sampled) {
            (Some(sampled), Some(later)) => {
                let depth = if self.purpose == ReadFor::Flat {
                    1
                } else {
                    usize::MAX
                };
                sampled.profile.merge_innermost(&later.profile, depth);
                sampled.apart.extend(later.apart);
                sampled.lacks.append(later.lacks);
                sampled.cut.append(later.cut);
                sampled.modes.append(later.modes);
                sampled.cgroups.append(later.cgroups);
                sum.idle.clear();
            }
            (first @ None, later) => *first = later,
            (Some(_), None) => {}
        }
        sum
    }
}

/// Only findings use the conditions, which are most of a run's memory.
fn drop_conditions(profile: &mut Profile) {
    (profile.runs.iter_mut()).for_each(|run| run.conditions = Default::default());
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
