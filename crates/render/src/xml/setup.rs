//! The head of an XML report: the machine, the options, the events and the classes of counts.

use std::io;

use analysis::{Column, Dimension, is_timer_interrupt};

use super::writer::{Tag, XmlWriter};
use crate::text::significant;
use crate::{IndexMap, IndexSet};

const SCHEMA_VERSION: &str = "3.1";

/// What an XML report holds beside its counts.
#[derive(Debug, Default)]
pub struct XmlOptions {
    pub title: String,
    /// The attributes of the `options` element.
    pub given: Vec<(&'static str, String)>,
    pub debug_info: bool,
    pub details: bool,
}

/// Opens `profile` and writes what precedes the counts. Returns the class of each column, if
/// the report has classes.
pub(super) fn write_head(
    xml: &mut XmlWriter,
    columns: &[Column],
    options: &XmlOptions,
) -> io::Result<Option<Vec<String>>> {
    let cpu = &columns[0].event.cpu;
    let highest_cpu = columns
        .iter()
        .filter_map(|column| column.id(Dimension::Cpu))
        .max();
    let separated_cpus = highest_cpu.filter(|&n| n > 0).map(|n| n + 1);
    let profile = Tag::new("profile").with("schemaversion", SCHEMA_VERSION);
    let mut profile = match cpu.id.split_once('/') {
        Some((kind, model)) => profile
            .with("cputype", kind)
            .gap("\n")
            .with("processor", model),
        None => profile.with("cputype", &cpu.id),
    };
    if let Some(count) = separated_cpus {
        profile = profile.gap("\n").with("separatedcpus", count);
    }
    let profile = profile.gap("\n").with("mhz", significant(cpu.mhz, true));
    xml.open(profile.gap("\n").with("title", &options.title))?;
    let given = options.given.iter();
    xml.empty(given.fold(Tag::new("options"), |tag, (name, value)| {
        tag.with(name, value)
    }))?;

    let mut events = IndexMap::default();
    let mut event_ids = Vec::new();
    for Column { event, .. } in columns {
        let entry = events.entry((&event.name, event.count));
        event_ids.push(entry.index());
        entry.or_insert(event);
    }
    xml.open(Tag::new("setup"))?;
    for (id, event) in events.values().enumerate() {
        xml.empty(match is_timer_interrupt(event) {
            true => Tag::new("timersetup").with("rtcinterrupts", event.count),
            false => Tag::new("eventsetup")
                .with("id", id)
                .with("eventname", &event.name)
                .with("unitmask", event.unit_mask)
                .with("setupcount", event.count),
        })?;
    }
    xml.close()?;
    writeln!(xml.out)?;

    let has_masks = columns.iter().any(|column| column.unit_mask > Some(0));
    if separated_cpus.is_none() && events.len() == 1 && !has_masks {
        return Ok(None);
    }
    let mut classes = IndexSet::default();
    let names = columns.iter().zip(event_ids).map(|(column, event)| {
        let (class, _) = classes.insert_full((column.id(Dimension::Cpu), event, column.unit_mask));
        format!("c{class}")
    });
    let names = names.collect();
    xml.open(Tag::new("classes"))?;
    for (class, &(cpu, event, mask)) in classes.iter().enumerate() {
        let tag = Tag::new("class")
            .with("name", format!("c{class}"))
            .with_some("cpu", separated_cpus.and(cpu))
            .with_some("event", (events.len() > 1).then_some(event))
            .with_some("mask", mask.filter(|_| has_masks));
        xml.empty(tag)?;
    }
    xml.close()?;
    Ok(Some(names))
}
