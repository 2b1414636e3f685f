//! Finds a unit's line program without `.debug_info`.
//!
//! Distributions compress that section, and unpacking it costs several times as much as all lines
//! do. A line program of DWARF 5 needs nothing from its unit, and linkers keep both in one order.

use std::ops::Range;

use gimli::{DebugLineOffset, Reader as _, Section};

use super::lines::LineTable;
use super::reader::Dwarf;

/// The line programs, if there are as many as `units`, all of DWARF 5.
pub(super) fn of_each(dwarf: &Dwarf, units: usize) -> Option<Vec<DebugLineOffset>> {
    let section = dwarf.debug_line.reader();
    let (mut rest, mut offsets) = (section.clone(), Vec::new());
    while !rest.is_empty() && offsets.len() <= units {
        offsets.push(DebugLineOffset(rest.offset_from(section)));
        let (length, _) = rest.read_initial_length().ok()?;
        let version = rest.split(length).ok()?.read_u16().ok()?;
        (version >= 5).then_some(())?;
    }
    (offsets.len() == units).then_some(offsets)
}

/// The lines of the program at `offset`, if they do describe the unit that has `code`.
pub(super) fn lines_for(
    dwarf: &Dwarf,
    offset: DebugLineOffset,
    code: &[Range<u64>],
    has_code_at_0: bool,
) -> Option<LineTable> {
    // The header has the size of an address.
    let program = dwarf.debug_line.program(offset, 8, None, None).ok()?;
    let directory = dwarf.attr_line_string(program.header().directory(0)?).ok();
    let lines = LineTable::parse(dwarf, Some(program), directory, has_code_at_0).ok()?;
    let kept = code
        .iter()
        .filter(|range| range.start > 1 && !range.is_empty());
    let described = kept
        .clone()
        .filter(|range| lines.at(range.end - 1).is_some());
    // A few functions may have no lines, such as thunks.
    (described.count() * 4 > kept.count() * 3).then_some(lines)
}
