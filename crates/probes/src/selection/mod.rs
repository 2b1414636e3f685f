//! From patterns to the instructions that get a probe.

mod matching;
mod returns;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use decode::{ProbeSite, TracedFunction};
use profile::Notice;

use crate::image::{FileId, OpenImage, OpenImages};
use crate::request::Request;
use crate::scope::Scope;
use crate::{Error, Target};
use matching::{Match, Matches};

/// Each probe is looked at whenever a traced process starts or ends.
const MOST_FUNCTIONS: usize = 256;
const MOST_NAMES_SHOWN: usize = 4;

pub(crate) struct Probe {
    pub image: Rc<OpenImage>,
    pub is_go: bool,
    pub site: ProbeSite,
}

#[derive(Default)]
pub(crate) struct Selection {
    pub functions: Vec<TracedFunction>,
    /// By file and offset.
    pub probes: BTreeMap<(FileId, u64), Probe>,
    pub notices: Vec<Notice>,
}

pub(crate) fn select(requests: &[Request], target: Target) -> Result<Selection, Error> {
    let mut images = OpenImages::default();
    let scopes = Scope::all(target, &mut images);
    let (mut selection, mut taken) = (Selection::default(), HashSet::new());
    for request in requests {
        if matches!(target, Target::System) && request.image.is_none() {
            return Err(request.refusal("in the whole system, name its file too, as IMAGE:PATTERN"));
        }
        let matches = Matches::of(request, &scopes, &mut images)?;
        let key = |found: &Match| (found.image.id, found.function.start);
        let new = Vec::from_iter(
            matches
                .functions
                .iter()
                .filter(|found| taken.insert(key(found))),
        );
        if taken.len() > MOST_FUNCTIONS {
            return Err(request.refusal(format!(
                "that makes {} functions, and the most is {MOST_FUNCTIONS}. It matches {}.\n\
                 Give a narrower pattern",
                taken.len(),
                some_of(new.iter().map(|found| &*found.name))
            )));
        }
        let (mut remarks, earlier) = (Remarks::default(), selection.functions.len());
        for found in &new {
            selection.add(found, &scopes[found.scope], &mut images, &mut remarks);
        }
        let mut notices = remarks.into_notices();
        if !new.is_empty() && selection.functions.len() == earlier {
            return Err(request.refusal(notices[0].text().trim_end_matches('.')));
        }
        selection.notices.append(&mut notices);
        selection.notices.extend(matches.notices(request));
    }
    Ok(selection)
}

impl Selection {
    fn add(
        &mut self,
        found: &Match,
        scope: &Scope,
        images: &mut OpenImages,
        remarks: &mut Remarks,
    ) {
        let Match {
            image,
            function,
            name,
            ..
        } = found;
        let body = image.body(function);
        let exits = returns::of(image, function, scope, images);
        let Some(entry) = body.entry else {
            return remarks.add(
                Shortfall::NotTraced,
                "it has no instruction that takes a probe",
                name,
            );
        };
        // Such a call must be seen to end, or the next one would be taken for a turn of the loop.
        if body.loops_to_entry && !(body.is_self_contained && exits.is_ok()) {
            let cause = "a loop passes its first instruction, so that calls cannot be counted";
            return remarks.add(Shortfall::NotTraced, cause, name);
        }
        let number = self.functions.len() as u32;
        self.functions.push(TracedFunction {
            name: name.clone(),
            has_times: exits.is_ok(),
            loops_to_entry: body.loops_to_entry,
        });
        self.site(image, entry, image.is_go(function)).enters = Some(number);
        match exits {
            Ok(exits) => {
                for exit in exits.returns {
                    self.site(&exit.image, exit.offset, exit.is_go)
                        .ends
                        .push(number);
                }
                if !exits.are_all {
                    let cause = "it can jump to code whose returns are not known";
                    remarks.add(Shortfall::SomeTimes, cause, name);
                }
            }
            Err(cause) => remarks.add(Shortfall::NoTimes, cause, name),
        }
    }

    fn site(&mut self, image: &Rc<OpenImage>, offset: u64, is_go: bool) -> &mut ProbeSite {
        let probe = self
            .probes
            .entry((image.id, offset))
            .or_insert_with(|| Probe {
                image: image.clone(),
                is_go,
                site: ProbeSite::default(),
            });
        &mut probe.site
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shortfall {
    NotTraced,
    NoTimes,
    SomeTimes,
}

/// The functions that fall short in each way and for each cause.
#[derive(Default)]
struct Remarks(BTreeMap<(Shortfall, &'static str), Vec<String>>);

impl Remarks {
    fn add(&mut self, shortfall: Shortfall, cause: &'static str, name: &str) {
        self.0
            .entry((shortfall, cause))
            .or_default()
            .push(name.to_owned());
    }

    fn into_notices(self) -> Vec<Notice> {
        let notice = |((shortfall, cause), names): (_, Vec<String>)| {
            let names = some_of(names.iter().map(String::as_str));
            Notice::advice(match shortfall {
                Shortfall::NotTraced => {
                    format!("{names} cannot be traced: {cause}. Trace a caller.")
                }
                Shortfall::NoTimes => {
                    format!("Calls of {names} are counted, and have no times: {cause}.")
                }
                Shortfall::SomeTimes => {
                    format!("Some calls of {names} may have no times: {cause}.")
                }
            })
        };
        self.0.into_iter().map(notice).collect()
    }
}

/// The first few of `names`, and how many more there are.
fn some_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let first = names
        .by_ref()
        .take(MOST_NAMES_SHOWN)
        .map(profile::printable);
    let first = Vec::from_iter(first).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
