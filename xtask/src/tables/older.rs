//! Keeps the names that OProfile offers on a CPU which it takes for an older one.

use events::table::{AllowedCounters, EventDefinition, Mask, MaskKind, Term};
use events::{CpuType, MaskSelection};

use super::min_counts::FREQUENT_MIN_COUNT;

/// OProfile's generic AMD cache events have the codes of older cores. These Zen events count
/// what their names say; the first that a core has is taken.
const ZEN_EQUIVALENTS: [(&str, &[&str]); 6] = [
    (
        "DATA_CACHE_ACCESSES",
        &[
            "ls_dc_accesses",
            "ls_dispatch:all",
            "all_data_cache_accesses",
        ],
    ),
    (
        "DATA_CACHE_MISSES",
        &[
            "l2_cache_accesses_from_dc_misses",
            "l2_request_g1:all_dc",
            "l2_request_g1:dc_all",
        ],
    ),
    (
        "DATA_CACHE_REFILLS_FROM_L2_OR_NORTHBRIDGE",
        &["l1_data_cache_fills_all", "ls_any_fills_from_sys:all"],
    ),
    (
        "DATA_CACHE_REFILLS_FROM_NORTHBRIDGE",
        &[
            "l1_data_cache_fills_from_memory",
            "ls_any_fills_from_sys:dram_io_all",
        ],
    ),
    (
        "INSTRUCTION_CACHE_FETCHES",
        &["ic_fw32", "ic_tag_hit_miss:all_instruction_cache_accesses"],
    ),
    (
        "INSTRUCTION_CACHE_MISSES",
        &["ic_fw32_miss", "ic_tag_hit_miss:instruction_cache_miss"],
    ),
];

/// The `older` events that exist on `cpu`, then the `current` ones.
pub fn merge(
    older: Vec<EventDefinition>,
    current: Vec<EventDefinition>,
    cpu: &CpuType,
) -> Vec<EventDefinition> {
    let carry_over = |event: EventDefinition| match cpu.id.split_once('/') {
        // Intel's are architectural, or those of the same core.
        Some(("i386", _)) => Some(event),
        Some(("x86-64", _)) => on_zen(event, &current),
        _ => on_power(event, &current),
    };
    let mut events: Vec<EventDefinition> = older.into_iter().filter_map(carry_over).collect();
    for event in &mut events {
        event.min_count = event.min_count.min(FREQUENT_MIN_COUNT);
    }
    for new in current {
        match events.iter_mut().find(|old| old.name == new.name) {
            Some(old) => add_masks(old, new),
            None => events.push(new),
        }
    }
    events
}

fn on_zen(mut event: EventDefinition, current: &[EventDefinition]) -> Option<EventDefinition> {
    event.counters = AllowedCounters::All;
    let Some((_, equivalents)) = ZEN_EQUIVALENTS.iter().find(|(name, _)| *name == event.name)
    else {
        let is_same =
            |new: &EventDefinition| new.code == event.code && new.mask_kind == MaskKind::None;
        return current.iter().any(is_same).then_some(event);
    };
    let terms = equivalents.iter().find_map(|equivalent| {
        let mut parts = equivalent.split(':');
        let name = parts.next()?;
        let new = current.iter().find(|new| new.name == name)?;
        let umask = MaskSelection::of(new, parts.next()).ok()?.value;
        Some(vec![
            Term::new("event", new.code),
            Term::new("umask", umask.into()),
        ])
    })?;
    if event.mask_kind == MaskKind::None {
        return Some(EventDefinition { terms, ..event });
    }
    let value = MaskSelection::of(&event, None).ok()?.value;
    let mask = Mask {
        value,
        terms,
        ..Mask::default()
    };
    Some(EventDefinition {
        mask_kind: MaskKind::Mandatory,
        masks: vec![mask],
        ..event
    })
}

/// An architected event that POWER10 has under the same code, by whatever name.
fn on_power(event: EventDefinition, current: &[EventDefinition]) -> Option<EventDefinition> {
    let is_renamed = !current.iter().any(|new| new.name == event.name);
    (is_renamed && current.iter().any(|new| new.code == event.code)).then_some(event)
}

fn add_masks(old: &mut EventDefinition, new: EventDefinition) {
    for mut mask in new.masks {
        if old.masks.iter().any(|known| known.name == mask.name) {
            continue;
        }
        if new.code != old.code && !mask.terms.iter().any(|term| term.field == "event") {
            mask.terms.insert(0, Term::new("event", new.code));
        }
        old.masks.push(mask);
        if old.mask_kind == MaskKind::Mandatory {
            old.mask_kind = MaskKind::Exclusive;
        }
    }
}
