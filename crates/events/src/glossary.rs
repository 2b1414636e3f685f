//! Descriptions: written out in `events/descriptions/`, or composed from the parts of a name
//! with `events/glossary.tsv`.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::MaskSelection;
use crate::table::{EventDefinition, Mask};

pub(crate) const NO_MASK: &str = "No unit mask";
pub(crate) const SEVERAL_MASKS: &str = "multiple flags";
/// The most name parts that one glossary entry spans.
const LONGEST_PHRASE: usize = 4;

static WRITTEN: &str = concat!(
    include_str!("../../../events/descriptions/amd.tsv"),
    include_str!("../../../events/descriptions/amd_masks.tsv"),
    include_str!("../../../events/descriptions/arm.tsv"),
    include_str!("../../../events/descriptions/intel.tsv"),
    include_str!("../../../events/descriptions/intel_masks.tsv"),
    include_str!("../../../events/descriptions/portable.tsv"),
    include_str!("../../../events/descriptions/power.tsv"),
    include_str!("../../../events/descriptions/s390.tsv"),
);
static GLOSSARY: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| entries(include_str!("../../../events/glossary.tsv")).collect());

/// The keys and texts of a file in which each line has some keys, a tab and their text.
fn entries(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = file.lines().filter_map(|line| line.split_once('\t'));
    lines.flat_map(|(keys, text)| keys.split(' ').map(move |key| (key, text)))
}

fn written(key: &str) -> Option<String> {
    static INDEX: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| entries(WRITTEN).collect());
    let text = INDEX.get(key.to_ascii_lowercase().replace('-', "_").as_str())?;
    Some((*text).to_owned())
}

/// The event's written description, or else one that spells out its name.
pub fn describe_event(event: &EventDefinition) -> String {
    let name = event.stem();
    if crate::tracepoint::is_name(name) {
        return "A tracepoint of the kernel".to_owned();
    }
    if let Some(digits) = name.strip_prefix('r')
        && u64::from_str_radix(digits.trim_start_matches("0x"), 16) == Ok(event.code)
    {
        return format!("Raw event code {:#x}", event.code);
    }
    written(name).unwrap_or_else(|| compose(name))
}

/// The mask's description, with notes on precise sampling and on the cores that have it.
pub fn describe_mask(event: &EventDefinition, mask: &Mask) -> String {
    let number = format!("{:#x}", mask.value);
    let key = mask.name.as_ref().unwrap_or(&number);
    let text = written(&format!("{}:{key}", event.name)).unwrap_or_else(|| match &mask.name {
        Some(name) => compose(name),
        None if event.masks.len() == 1 => "The only form of this event".to_owned(),
        None => format!("Form {number} in the processor's manual"),
    });
    let mut notes = Vec::new();
    if mask.is_precise {
        notes.push("sampled precisely".to_owned());
    }
    notes.extend(mask.pmu.iter().map(|pmu| format!("on {pmu}")));
    if notes.is_empty() {
        return text;
    }
    format!("{text}; {}", notes.join(", "))
}

pub(crate) fn describe_selection(event: &EventDefinition, selection: &MaskSelection) -> String {
    match &selection.masks[..] {
        [] => NO_MASK.to_owned(),
        [first, rest @ ..] if first.value == selection.value => {
            let pmu = first.pmu.clone().filter(|_| rest.is_empty());
            describe_mask(
                event,
                &Mask {
                    pmu,
                    ..first.clone()
                },
            )
        }
        _ => SEVERAL_MASKS.to_owned(),
    }
}

/// Spells out each part of `name`, taking the longest phrases that the glossary has.
fn compose(name: &str) -> String {
    let name = name.trim_end_matches('/').to_ascii_lowercase();
    let clauses = name.split(['.', '/']).map(|clause| {
        let parts: Vec<&str> = clause.split(['_', '-']).collect();
        let mut words = Vec::new();
        let mut rest = &parts[..];
        while let [first, ..] = rest {
            let mut lengths = (1..=LONGEST_PHRASE.min(rest.len())).rev();
            let phrase = |length| Some((length, *GLOSSARY.get(&*rest[..length].join("_"))?));
            let (length, text) = lengths.find_map(phrase).unwrap_or((1, first));
            words.push(text);
            rest = &rest[length..];
        }
        words.retain(|word| !word.is_empty());
        words.join(" ")
    });
    let mut text = clauses.collect::<Vec<_>>().join(", ");
    text.truncate(text.trim_end_matches([':', ',']).len());
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}
