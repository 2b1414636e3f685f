//! The listing as text, in OProfile's layout.

use std::io::{self, Write};

use crate::table::{EventDefinition, MaskKind};
use crate::{EventListing, Host, describe_event, describe_mask};
use profile::printable;

const LAST_COLUMN: usize = 99;
const TAB_WIDTH: usize = 8;
const MASK_INDENT: usize = 14;

pub fn write_listing(out: &mut impl Write, listing: &EventListing, host: &Host) -> io::Result<()> {
    writeln!(out, "{}\n", title(host))?;
    for remark in &listing.remarks {
        writeln!(out, "{remark}")?;
    }
    writeln!(
        out,
        "For architectures using unit masks, you may be able to specify\n\
         unit masks by name.  See 'operf' or 'ocount' man page for more details.\n"
    )?;
    let mut events = listing.events.iter();
    events.try_for_each(|event| write_event(out, event, host.counters()))
}

/// The first line of a listing.
pub(super) fn title(host: &Host) -> String {
    let name = host.cpu_type().name;
    format!("oprofile: available events for CPU type \"{name}\"")
}

fn write_event(
    out: &mut impl Write,
    event: &EventDefinition,
    total_counters: u32,
) -> io::Result<()> {
    let allowed = event.counters.allowed(total_counters);
    let counters = if (0..total_counters).all(|counter| allowed.contains(&counter)) {
        "all".to_owned()
    } else {
        let numbers: Vec<String> = allowed.iter().map(u32::to_string).collect();
        numbers.join(", ")
    };
    writeln!(out, "{}: (counter: {counters})", printable(&event.name))?;
    let (description, minimum) = (
        describe_event(event),
        format!("(min count: {})", event.min_count),
    );
    write_wrapped(
        out,
        description.split(' ').chain([minimum.as_str()]),
        TAB_WIDTH,
    )?;

    if event.mask_kind != MaskKind::None {
        let default = printable(&event.default_mask);
        writeln!(out, "\tUnit masks (default {default})\n\t----------")?;
    }
    for mask in &event.masks {
        let name = mask.name.as_ref().map(|name| format!(" (name={name})"));
        let start = format!("{:#04x}:{}", mask.value, name.unwrap_or_default());
        let description = describe_mask(event, mask);
        let words = [start.as_str()].into_iter().chain(description.split(' '));
        write_wrapped(out, words, MASK_INDENT)?;
    }
    Ok(())
}

/// Writes `words` after a tab, in wrapped lines. As in OProfile, a wrapped line ends in a space.
fn write_wrapped<'a>(
    out: &mut impl Write,
    words: impl Iterator<Item = &'a str>,
    indent: usize,
) -> io::Result<()> {
    let mut column = TAB_WIDTH;
    for (index, word) in words.enumerate() {
        write!(out, "{}", if index == 0 { '\t' } else { ' ' })?;
        if index > 0 && column + word.len() > LAST_COLUMN {
            write!(out, "\n{:indent$}", "")?;
            column = indent;
        }
        write!(out, "{}", printable(word))?;
        column += word.len() + 1;
    }
    writeln!(out)
}
