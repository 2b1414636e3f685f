//! The listing as XML, laid out as OProfile's is (`schemas/ophelp.xsd`).

use std::io::{self, Write};

use crate::table::{AllowedCounters, EventDefinition, MaskKind};
use crate::{EventListing, Host, MaskSelection, describe_event, describe_mask};
use quick_xml::escape::partial_escape;

use super::text::title;

pub fn write_listing_xml(
    out: &mut impl Write,
    listing: &EventListing,
    host: &Host,
) -> io::Result<()> {
    let title = quoted(&(title(host) + "\n\n"));
    let doc = quoted(&(listing.remarks.join("\n") + "\n"));
    writeln!(out, "<help_events  schemaversion=\"2.0\">")?;
    writeln!(out, "<header  title={title} doc={doc}/>")?;
    for event in &listing.events {
        write_event(out, event, host.counters())?;
    }
    writeln!(out, "</help_events>")
}

fn write_event(
    out: &mut impl Write,
    event: &EventDefinition,
    total_counters: u32,
) -> io::Result<()> {
    let counters = match &event.counters {
        AllowedCounters::Any => Vec::new(),
        counters => counters.allowed(total_counters),
    };
    write!(
        out,
        "<event  event_name={} desc={} counter_mask=\"{}\" min_count=\"{}\"",
        name(&event.name),
        name(&describe_event(event)),
        counters
            .iter()
            .fold(0_u32, |all, counter| all | 1 << counter),
        event.min_count
    )?;
    if event.mask_kind == MaskKind::None {
        return writeln!(out, "/>");
    }
    let default = MaskSelection::of(event, None).map_or(0, |mask| mask.value);
    let category = event.mask_kind.word();
    writeln!(
        out,
        ">\n<unit_masks  default=\"{default}\" category=\"{category}\">"
    )?;
    for mask in &event.masks {
        let named = mask
            .name
            .as_ref()
            .map(|text| format!(" name={}", name(text)));
        writeln!(
            out,
            "<unit_mask {} mask=\"{}\" desc={}/>",
            named.unwrap_or_default(),
            mask.value,
            name(&describe_mask(event, mask))
        )?;
    }
    writeln!(out, "</unit_masks>\n</event>")
}

/// Quotes text from a table. A user may have replaced the table, so it can hold anything.
fn name(text: &str) -> String {
    quoted(&profile::printable(text))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", partial_escape(text).replace('"', "&quot;"))
}
