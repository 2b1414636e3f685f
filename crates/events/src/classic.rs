//! CPU types and event codes as OProfile's sample files hold them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use crate::table::{EventDefinition, EventTable, Mask, MaskKind};
use crate::{CpuType, describe_event, describe_mask, glossary};

const TIMER_TYPE: u32 = 4;
/// The sample format of OProfile 1.0, which renumbered the CPU types.
const RENUMBERED_IN: u32 = 0x13;

/// The name and the descriptions that a table has for an event code and a unit mask.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventDescription {
    pub name: String,
    pub description: String,
    pub mask_description: String,
}

/// The CPU that a sample file's header means by `number`.
pub fn cpu_of_number(number: u32, format_version: u32, event_name: &str) -> Option<profile::Cpu> {
    if format_version < RENUMBERED_IN {
        let cpu = CpuType::all().find(|cpu| cpu.old_number == Some(number));
        return Some(cpu?.in_profile(0.0));
    }
    let numbered = |number| CpuType::all().find(|cpu| cpu.number == Some(number));
    let mut cpu = numbered(number)?;
    // OProfile 1.3 inserted type 82 without a new format version. Only the event tells.
    let likelihood = |cpu: &CpuType| match cpu.table.map(table) {
        Some(table) if table.events.iter().any(|event| event.name == event_name) => 2,
        Some(_) => 0,
        None => 1,
    };
    if (82..=85).contains(&number) {
        let in_1_2 = numbered(number + 1)?;
        if likelihood(&in_1_2) > likelihood(&cpu) {
            cpu = in_1_2;
        }
    }
    Some(cpu.in_profile(0.0))
}

/// Describes the CPU type's first event with this code and mask, or else its first with the code.
pub fn describe(cpu_id: &str, code: u32, mask: u32) -> Option<EventDescription> {
    let table = table(CpuType::find(cpu_id)?.table?);
    let event = find(&table, code, mask)?;
    let exact = event.masks.iter().rfind(|entry| entry.number() == mask);
    let mask_description = match exact.or(event.masks.iter().rfind(|entry| entry.value == mask)) {
        Some(entry) => describe_mask(event, entry),
        None if has_mask(event, mask) => glossary::NO_MASK.to_owned(),
        None => glossary::SEVERAL_MASKS.to_owned(),
    };
    Some(EventDescription {
        name: event.name.clone(),
        description: describe_event(event),
        mask_description,
    })
}

/// The CPU type and event code for a sample file's header. OProfile's tools fail on a type that
/// they do not know, so an event that is not in their tables goes under the timer's type.
pub fn classic_type(event: &profile::Event) -> (u32, u32) {
    let known = || {
        let (cpu, code) = (CpuType::find(&event.cpu.id)?, event.code?);
        if let Some(number) = cpu.number {
            return Some((number, code));
        }
        let older = CpuType::find(cpu.taken_for?)?;
        let (own, theirs) = (table(cpu.table?), table(older.table?));
        let their_event = find(&theirs, code, event.unit_mask)?;
        let own_event = find(&own, code, event.unit_mask)?;
        // The name that was typed is not at hand, but its description is.
        let is_same = has_mask(their_event, event.unit_mask)
            && own_event.name == their_event.name
            && describe_event(own_event) == event.description;
        is_same.then_some((older.number?, code))
    };
    known().unwrap_or((TIMER_TYPE, 0))
}

fn find(table: &EventTable, code: u32, mask: u32) -> Option<&EventDefinition> {
    let with_code = table
        .events
        .iter()
        .filter(|event| event.code == code.into());
    with_code.min_by_key(|event| !has_mask(event, mask))
}

fn has_mask(event: &EventDefinition, mask: u32) -> bool {
    match event.mask_kind {
        MaskKind::None => mask == 0,
        _ => event.masks.iter().any(|entry| is_numbered(entry, mask)),
    }
}

fn is_numbered(entry: &Mask, mask: u32) -> bool {
    entry.value == mask || entry.number() == mask
}

/// The built-in table `name`, parsed only once: each of a session's many files asks for it.
fn table(name: &'static str) -> Arc<EventTable> {
    static PARSED: LazyLock<Mutex<HashMap<&str, Arc<EventTable>>>> = LazyLock::new(Mutex::default);
    let mut parsed = PARSED.lock().unwrap();
    let table = parsed.entry(name);
    table
        .or_insert_with(|| EventTable::built_in(name).into())
        .clone()
}
