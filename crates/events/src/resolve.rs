//! Finds the event that a name stands for on a host.
//!
//! The CPU's table comes first, then the portable and software events, each by exact name and
//! then ignoring case; then raw codes and the events in sysfs; then tracepoints.

use std::borrow::Cow;

use crate::generic::{self, Generic};
use crate::suggest::suggestion;
use crate::sysfs::Pmu;
use crate::table::{EventDefinition, EventTable, Term};
use crate::{Error, Host, MaskSelection, Spec, tracepoint};

/// Call graphs cost so much more that a hardware event's minimum count is multiplied.
const CALLGRAPH_FACTOR: u64 = 15;

/// An event and a unit mask that exist on a host.
#[derive(Clone, Debug)]
pub struct Resolved<'a> {
    pub event: Cow<'a, EventDefinition>,
    pub mask: MaskSelection,
    pub(crate) kind: EventKind<'a>,
    /// Whether `event` is an entry of the host's table.
    pub(crate) is_in_table: bool,
    min_count: u64,
}

/// Where an event is defined, which decides how it is encoded.
#[derive(Clone, Debug)]
pub(crate) enum EventKind<'a> {
    Table,
    Generic(&'static Generic),
    Raw,
    Tracepoint,
    /// An event in sysfs, with each PMU that lists it and that PMU's terms for it.
    Sysfs(Vec<(&'a Pmu, Vec<Term>)>),
}

impl<'a> Resolved<'a> {
    /// Checks the name and the unit mask. `EVENT.MASK` stands for `event:mask`.
    pub fn find(spec: &Spec, host: &'a Host) -> Result<Self, Error> {
        if let Some((group, name)) = spec.name.split_once(':') {
            let mut found = Self::tracepoint(group, name, host)?;
            found.mask = MaskSelection::of(&found.event, spec.mask.as_deref())?;
            return Ok(found);
        }
        let (name, mask) = match spec.name.split_once('.') {
            Some((name, mask)) if spec.mask.as_deref().is_none_or(|mask| mask == "0") => {
                (name, Some(mask))
            }
            _ => (spec.name.as_str(), spec.mask.as_deref()),
        };
        let mut errors = Vec::new();
        for mut candidate in candidates(name, host)? {
            match MaskSelection::of(&candidate.event, mask) {
                Ok(mask) => {
                    candidate.mask = mask;
                    return Ok(candidate);
                }
                Err(error) => errors.push((candidate.event.masks.len(), error)),
            }
        }
        // Where several events have this name, the one with most masks gives the most helpful error.
        let best = errors.into_iter().rev().max_by_key(|(masks, _)| *masks);
        // Without a count, a tracepoint's name has the place of a unit mask. The group `timer` is
        // also the name of an event.
        let second = spec.mask.as_deref().filter(|_| spec.count.is_none());
        let second = second.filter(|second| tracepoint::has_form(&spec.name, second));
        match (best, second) {
            (None | Some((0, _)), Some(second)) => Self::tracepoint(&spec.name, second, host),
            (Some((_, error)), _) => Err(error),
            (None, None) => Err(Error::bad(format!("Cannot find event {}", spec.name))
                .and(nearest_events(name, host))),
        }
    }

    fn tracepoint(group: &str, name: &str, host: &Host) -> Result<Self, Error> {
        let event = tracepoint::find(group, name, host)?;
        Ok(Self::new(Cow::Owned(event), EventKind::Tracepoint))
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

    /// Whether the event needs no hardware counter.
    pub fn is_software(&self) -> bool {
        self.is_tracepoint()
            || matches!(self.kind, EventKind::Generic(generic) if generic.is_software())
    }

    pub(crate) fn is_tracepoint(&self) -> bool {
        matches!(self.kind, EventKind::Tracepoint)
    }

    /// Whether this counts the same as `generic`, under whatever name.
    pub(crate) fn is(&self, generic: &Generic) -> bool {
        match self.kind {
            EventKind::Generic(own) => own == generic,
            EventKind::Table => {
                let is_plain = self.mask.masks.iter().all(|mask| mask.terms.is_empty());
                generic.is_same_as(&self.event) && self.mask.value == 0 && is_plain
            }
            EventKind::Raw | EventKind::Tracepoint | EventKind::Sysfs(_) => false,
        }
    }

    fn new(event: Cow<'a, EventDefinition>, kind: EventKind<'a>) -> Self {
        Self {
            min_count: event.min_count,
            is_in_table: matches!(event, Cow::Borrowed(_)),
            event,
            mask: MaskSelection::default(),
            kind,
        }
    }

    pub(crate) fn in_table(event: &'a EventDefinition) -> Self {
        Self::new(Cow::Borrowed(event), EventKind::Table)
    }

    pub(crate) fn generic(generic: &'static Generic) -> Self {
        Self::new(Cow::Owned(generic.event()), EventKind::Generic(generic))
    }

    /// A portable event, with the table's entry for it if there is one. The kernel picks the
    /// encoding, but the table's code lets OProfile's reports name the event.
    fn generic_in(generic: &'static Generic, table: &'a EventTable) -> Self {
        match table.events.iter().find(|event| generic.is_same_as(event)) {
            Some(event) => Self {
                min_count: generic.min_count.min(event.min_count),
                ..Self::new(Cow::Borrowed(event), EventKind::Generic(generic))
            },
            None => Self::generic(generic),
        }
    }
}

fn candidates<'a>(name: &str, host: &'a Host) -> Result<Vec<Resolved<'a>>, Error> {
    let table = host.table()?;
    let generic = Generic::named(name);
    let is_named = |event: &&EventDefinition| {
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

fn unlisted<'a>(name: &str, code: u64, kind: EventKind<'a>) -> Resolved<'a> {
    Resolved::new(Cow::Owned(EventDefinition::plain(name, code, 1)), kind)
}

/// Reads a raw event code as perf writes it, such as `r01c2`.
fn raw<'a>(name: &str) -> Option<Resolved<'a>> {
    let digits = name.strip_prefix('r')?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    let code = u64::from_str_radix(digits, 16).ok()?;
    (!digits.starts_with('+')).then(|| unlisted(name, code, EventKind::Raw))
}

/// Looks up `NAME` among the sysfs events of the CPU's own PMUs, or `PMU/NAME/` on any PMU.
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
    Some(unlisted(name, code, EventKind::Sysfs(listing)))
}

/// The line that follows "no such event": the nearest names, and where to look.
pub fn nearest_events(name: &str, host: &Host) -> String {
    let events = host.table().map_or(&[][..], |table| &table.events);
    let in_sysfs: Vec<String> = host.core_pmus().flat_map(Pmu::event_names).collect();
    let names = (events.iter().map(EventDefinition::stem))
        .chain(generic::ALL.iter().map(|generic| generic.names[0]))
        .chain(in_sysfs.iter().map(String::as_str));
    let line = suggestion(name, names) + " Run ophelp for a list, or ophelp --search WORD.";
    line.trim_start().to_owned()
}
