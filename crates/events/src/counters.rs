//! Gives each of several events a counter of its own, as `ophelp --check-events` does.

use crate::{Error, Host, Resolved};

/// A distinct counter for each event, in order. Software events need none, and are numbered with
/// what is left over.
pub fn allocate_counters(events: &[Resolved], host: &Host) -> Result<Vec<u32>, Error> {
    for (index, event) in events.iter().enumerate() {
        let is_same =
            |other: &Resolved| other.event == event.event && other.mask.masks == event.mask.masks;
        if events[..index].iter().any(is_same) {
            return Err(Error::bad("All events must be distinct."));
        }
    }
    let total = host.counters();
    let hardware = events.iter().filter(|event| !event.is_software());
    let allowed: Vec<Vec<u32>> = hardware
        .map(|event| event.event.counters.allowed(total))
        .collect();
    if allowed.len() > total as usize {
        return Err(Error::bad(format!(
            "Not enough hardware counters. Need {} counters but only has {total}.",
            allowed.len()
        )));
    }
    let mut taken = Vec::new();
    if !assign(&allowed, &mut taken) {
        let text = "Couldn't allocate hardware counters for the selected events.";
        return Err(Error::bad(text));
    }
    let mut assigned = taken.iter().copied();
    let mut spare = (0..).filter(|counter| !taken.contains(counter));
    let next = |event: &Resolved| match event.is_software() {
        true => spare.next(),
        false => assigned.next(),
    };
    Ok(events.iter().filter_map(next).collect())
}

/// Extends `taken` with the lowest counters that serve the remaining events.
fn assign(allowed: &[Vec<u32>], taken: &mut Vec<u32>) -> bool {
    let Some(choices) = allowed.get(taken.len()) else {
        return true;
    };
    for &counter in choices {
        if !taken.contains(&counter) {
            taken.push(counter);
            if assign(allowed, taken) {
                return true;
            }
            taken.pop();
        }
    }
    false
}
