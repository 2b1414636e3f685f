//! Finds the event that a name stands for on a host.
//!
//! The CPU's table comes first, then the portable and software events, each by exact name and
//! then ignoring case; then raw codes and the events in sysfs.

use std::borrow::Cow;

use crate::generic::{self, Generic};
use crate::suggest::suggestion;
use crate::sysfs::Pmu;
use crate::table::{Event, Table, Term};
use crate::{Error, Host, Selection, Spec};

/// Call graphs cost so much more that a hardware event's minimum count is multiplied.
const CALLGRAPH_FACTOR: u64 = 15;

/// An event and a unit mask that exist on a host.
#[derive(Clone, Debug)]
pub struct Resolved<'a> {
    pub event: Cow<'a, Event>,
    pub mask: Selection,
    pub(crate) source: Source<'a>,
    /// Whether `event` is an entry of the host's table.
    pub(crate) is_in_table: bool,
    min_count: u64,
}

/// What an event is encoded from.
#[derive(Clone, Debug)]
pub(crate) enum Source<'a> {
    Table,
    Generic(&'static Generic),
    Raw,
    /// The PMUs that list it, each with its own terms.
    Sysfs(Vec<(&'a Pmu, Vec<Term>)>),
}

impl<'a> Resolved<'a> {
    /// Checks the name and the unit mask. `EVENT.MASK` stands for `event:mask`.
    pub fn find(spec: &Spec, host: &'a Host) -> Result<Self, Error> {
        let (name, mask) = match spec.name.split_once('.') {
            Some((name, mask)) if spec.mask.as_deref().is_none_or(|mask| mask == "0") => {
                (name, Some(mask))
            }
            _ => (spec.name.as_str(), spec.mask.as_deref()),
        };
        let mut errors = Vec::new();
        for mut candidate in candidates(name, host)? {
            match Selection::of(&candidate.event, mask) {
                Ok(mask) => {
                    candidate.mask = mask;
                    return Ok(candidate);
                }
                Err(error) => errors.push((candidate.event.masks.len(), error)),
            }
        }
        // Of an event's namesakes, the one with most masks has the most helpful complaint.
        let best = errors.into_iter().rev().max_by_key(|(masks, _)| *masks);
        let unknown = || {
            Error::bad(format!("Cannot find event {}", spec.name)).and(nearest_events(name, host))
        };
        Err(best.map_or_else(unknown, |(_, error)| error))
    }

    pub fn check_count(&self, count: u64, callgraph: bool) -> Result<(), Error> {
        let is_multiplied = callgraph && !self.is_software();
        let factor = if is_multiplied { CALLGRAPH_FACTOR } else { 1 };
        let (name, minimum) = (
            &self.event.name,
            self.min_count.saturating_mul(factor).max(1),
        );
        if count < minimum {
            let text = format!("Count {count} for event {name} is below the minimum {minimum}");
            return Err(Error::bad(text));
        }
        Ok(())
    }

    pub fn is_software(&self) -> bool {
        matches!(self.source, Source::Generic(generic) if generic.is_software())
    }

    /// Whether this counts the same as `generic`, under whatever name.
    pub(crate) fn is(&self, generic: &Generic) -> bool {
        match self.source {
            Source::Generic(own) => own == generic,
            Source::Table => {
                let is_plain = self.mask.masks.iter().all(|mask| mask.terms.is_empty());
                generic.is_same_as(&self.event) && self.mask.value == 0 && is_plain
            }
            Source::Raw | Source::Sysfs(_) => false,
        }
    }

    fn new(event: Cow<'a, Event>, source: Source<'a>) -> Self {
        Self {
            min_count: event.min_count,
            is_in_table: matches!(event, Cow::Borrowed(_)),
            event,
            mask: Selection::default(),
            source,
        }
    }

    pub(crate) fn in_table(event: &'a Event) -> Self {
        Self::new(Cow::Borrowed(event), Source::Table)
    }

    pub(crate) fn generic(generic: &'static Generic) -> Self {
        Self::new(Cow::Owned(generic.event()), Source::Generic(generic))
    }

    /// The kernel picks the encoding, but the table's code lets OProfile's reports name it.
    fn generic_in(generic: &'static Generic, table: &'a Table) -> Self {
        match table.events.iter().find(|event| generic.is_same_as(event)) {
            Some(event) => Self {
                min_count: generic.min_count.min(event.min_count),
                ..Self::new(Cow::Borrowed(event), Source::Generic(generic))
            },
            None => Self::generic(generic),
        }
    }
}

fn candidates<'a>(name: &str, host: &'a Host) -> Result<Vec<Resolved<'a>>, Error> {
    let table = host.table()?;
    let generic = Generic::named(name);
    let is_named = |event: &&Event| {
        event.name.eq_ignore_ascii_case(name) || event.stem().eq_ignore_ascii_case(name)
    };
    let mut found: Vec<Resolved> = (table.events.iter().filter(is_named))
        .map(Resolved::in_table)
        .collect();
    found.sort_by_key(|found| found.event.name != name && found.event.stem() != name);

    let default = host.cpu_type().default_event;
    for found in &mut found {
        // Skylake's table asks for more than its own default count, and than portable names do.
        if let Some(generic) = generic.filter(|_| found.event.name != name) {
            found.min_count = found.min_count.min(generic.min_count);
        } else if let Some(default) = default.filter(|default| default.name == name) {
            found.min_count = found.min_count.min(default.count);
        }
    }
    if found.is_empty() {
        let generic = generic.map(|generic| Resolved::generic_in(generic, table));
        found.extend(
            generic
                .or_else(|| raw(name))
                .or_else(|| in_sysfs(name, host)),
        );
    }
    Ok(found)
}

fn unlisted<'a>(name: &str, code: u64, source: Source<'a>) -> Resolved<'a> {
    Resolved::new(Cow::Owned(Event::plain(name, code, 1)), source)
}

/// `r01c2`, as perf writes it.
fn raw<'a>(name: &str) -> Option<Resolved<'a>> {
    let digits = name.strip_prefix('r')?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    let code = u64::from_str_radix(digits, 16).ok()?;
    (!digits.starts_with('+')).then(|| unlisted(name, code, Source::Raw))
}

/// `NAME` on the CPU's own PMUs, or `PMU/NAME/` on any.
pub(crate) fn in_sysfs<'a>(name: &str, host: &'a Host) -> Option<Resolved<'a>> {
    let qualified = name.strip_suffix('/').unwrap_or(name).split_once('/');
    let wanted = qualified.map_or(name, |(_, event)| event);
    let is_meant = |pmu: &&Pmu| qualified.map_or(pmu.is_core, |(name, _)| pmu.name == name);
    let listing = host.pmus().iter().filter(is_meant).filter_map(|pmu| {
        let mut names = pmu.event_names().into_iter();
        let listed = names.find(|listed| listed.eq_ignore_ascii_case(wanted))?;
        Some((pmu, pmu.event(&listed)?))
    });
    let listing: Vec<_> = listing.collect();
    let (_, terms) = listing.first()?;
    let code = terms.iter().find(|term| term.field == "event");
    let code = code.map_or(0, |term| term.value);
    Some(unlisted(name, code, Source::Sysfs(listing)))
}

/// The line that follows "no such event": the nearest names, and where to look.
pub fn nearest_events(name: &str, host: &Host) -> String {
    let events = host.table().map_or(&[][..], |table| &table.events);
    let in_sysfs: Vec<String> = host.core_pmus().flat_map(Pmu::event_names).collect();
    let names = (events.iter().map(Event::stem))
        .chain(generic::ALL.iter().map(|generic| generic.names[0]))
        .chain(in_sysfs.iter().map(String::as_str));
    let line = suggestion(name, names) + " Run ophelp for a list, or ophelp --search WORD.";
    line.trim_start().to_owned()
}
