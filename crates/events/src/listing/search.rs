//! Narrows a listing to what some words describe.

use crate::table::EventDefinition;
use crate::{describe_event, describe_mask, tracepoint};

/// The events that have each of `words`, in any case. Where it takes a unit mask's name or
/// description to find them all, the other masks are left out.
pub fn matching_events(events: Vec<EventDefinition>, words: &str) -> Vec<EventDefinition> {
    let words = words.to_lowercase();
    let has_words = |text: &str| {
        let text = text.to_lowercase();
        let mut words = words.split([' ', '.', ':']);
        words.all(|word| text.contains(word))
    };
    let narrow = |mut event: EventDefinition| {
        // All tracepoints have one description, whose words would find thousands.
        let own = match tracepoint::is_name(&event.name) {
            true => event.name.clone(),
            false => format!("{} {}", event.name, describe_event(&event)),
        };
        if has_words(&own) {
            return Some(event);
        }
        let masks = event.masks.iter().filter(|mask| {
            let name = mask.name.as_deref().unwrap_or_default();
            has_words(&format!("{own} {name} {}", describe_mask(&event, mask)))
        });
        event.masks = masks.cloned().collect();
        (!event.masks.is_empty()).then_some(event)
    };
    events.into_iter().filter_map(narrow).collect()
}
