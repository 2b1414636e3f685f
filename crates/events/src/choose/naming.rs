//! What a chosen event is called: in profiles, in sample file names and by ocount.

use super::choice::Choice;
use crate::glossary::describe_selection;
use crate::table::Mask;
use crate::{Encoding, Error, Host, Resolved, Spec, describe_event, generic};

pub(super) fn choice(
    spec: &Spec,
    resolved: &Resolved,
    encodings: Vec<Encoding>,
    host: &Host,
) -> Choice {
    let (label, label_width) = label(spec, resolved);
    let (unit, per_second) = if resolved.is(&generic::TIMER) {
        (profile::Unit::CpuTime, Some(1e9))
    } else {
        let is_cycles = resolved.is(&generic::CYCLES);
        (
            profile::Unit::Events,
            is_cycles.then(|| host.cycles_per_second()),
        )
    };
    let event = profile::Event {
        name: profile_name(spec, resolved),
        count: spec.count.unwrap_or(0),
        unit,
        unit_mask: resolved.mask.number(),
        code: u32::try_from(resolved.event.code)
            .ok()
            .filter(|_| resolved.is_in_table),
        description: describe_event(&resolved.event),
        mask_description: describe_selection(&resolved.event, &resolved.mask),
        stands_in_for: None,
        excludes_kernel: encodings[0].exclude_kernel,
        excludes_user: encodings[0].exclude_user,
        cpu: host.cpu(),
    };
    Choice {
        event,
        encodings,
        label,
        label_width,
        is_default: false,
        per_second,
        is_from_facility: false,
    }
}

/// Replaces dots and slashes, because they separate the parts of a sample file's path.
pub(super) fn file_name(name: &str) -> String {
    name.trim_end_matches('/').replace(['.', '/'], "_")
}

/// The event's name in profiles: as it was typed, with the mask's name if the mask's number alone
/// would not tell it from another event.
fn profile_name(spec: &Spec, resolved: &Resolved) -> String {
    let event = &resolved.event;
    if event.group().is_some() && event.stem().eq_ignore_ascii_case(&spec.name) {
        return event.name.clone();
    }
    // Offcore masks, for one, differ only in a filter that the mask's number does not hold.
    let Some(own) = resolved.mask.masks.first() else {
        return file_name(&spec.name);
    };
    let is_lookalike = |other: &Mask| {
        other.name != own.name && other.number() == own.number() && other.terms != own.terms
    };
    let is_ambiguous = !own.terms.is_empty() && event.masks.iter().any(is_lookalike);
    match &own.name {
        Some(mask) if is_ambiguous && !spec.name.contains('.') => {
            file_name(&format!("{}.{mask}", spec.name))
        }
        _ => file_name(&spec.name),
    }
}

/// The label in ocount's output and its width. The width follows OProfile's rule, and is not
/// always the label's length.
fn label(spec: &Spec, resolved: &Resolved) -> (String, usize) {
    let mask = &resolved.mask;
    let has_modes = spec.kernel.is_some() || spec.user.is_some();
    let mut label = spec.name.clone();
    let mut width = label.len() + 1;
    if spec.mask.is_some() || has_modes {
        let text = mask
            .name
            .clone()
            .unwrap_or_else(|| format!("{:#x}", mask.value));
        width += text.len();
        label += &format!(":{text}");
    } else if let Some(name) = mask.name.as_ref().filter(|_| !spec.name.contains('.')) {
        width += name.len() + 1;
    }
    if has_modes {
        let [kernel, user] = [spec.kernel, spec.user].map(|mode| u8::from(mode != Some(false)));
        width += 3;
        label += &format!(":{kernel}:{user}");
    }
    (label, width)
}

/// Adds `new` so that no two sampled events share a column: one that is the same as an earlier
/// one is dropped, and one that differs only in what it leaves out is renamed after that.
pub(super) fn add_distinct(events: &mut Vec<Choice>, mut new: Choice) -> Result<(), Error> {
    let is_sampled = new.event.count > 0;
    let shares_column = |old: &&mut Choice| is_sampled && old.event.measures_same_as(&new.event);
    if let Some(old) = events.iter_mut().find(shares_column) {
        if old.encodings == new.encodings {
            return Ok(());
        }
        let suffix = |choice: &Choice| match &choice.event {
            event if event.excludes_kernel => "_user",
            event if event.excludes_user => "_kernel",
            _ => "",
        };
        let (old_suffix, new_suffix) = (suffix(old), suffix(&new));
        if old_suffix == new_suffix {
            return Err(Error::bad("All events must be distinct."));
        }
        old.event.name += old_suffix;
        new.event.name += new_suffix;
        if !new_suffix.is_empty() {
            return add_distinct(events, new);
        }
    }
    events.push(new);
    Ok(())
}
