//! Which functions the compiler has inlined anywhere in an image.

use std::collections::BTreeSet;

use gimli::{AttributeValue, DebugInfoOffset, Reader as _, UnitOffset, UnitRef};

use super::reader::{Dwarf, Reader};

/// An inlined copy points to an abstract function, and that to its declaration.
pub(super) const MOST_LINKS: usize = 4;

pub(super) fn collect(dwarf: &Dwarf, names: &mut BTreeSet<String>) -> gimli::Result<()> {
    let mut headers = Vec::new();
    let mut units = dwarf.units();
    while let Some(header) = units.next()? {
        headers.push(header);
    }
    // Go, link-time optimisation and dwz keep abstract functions in other units.
    let mut origins = BTreeSet::<DebugInfoOffset>::new();
    for header in &headers {
        let abbreviations = dwarf.abbreviations(header)?;
        let mut entries = header.entries(&abbreviations);
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_inlined_subroutine {
                origins.extend(match entry.attr_value(gimli::DW_AT_abstract_origin) {
                    Some(AttributeValue::UnitRef(offset)) => offset.to_debug_info_offset(header),
                    Some(AttributeValue::DebugInfoRef(offset)) => Some(offset),
                    _ => None,
                });
            }
        }
    }
    for header in headers {
        let Some(start) = header.debug_info_offset() else {
            continue;
        };
        let here = origins.range(start..);
        let here = Vec::from_iter(here.map_while(|origin| origin.to_unit_offset(&header)));
        if !here.is_empty() {
            let unit = dwarf.unit(header)?;
            for origin in here {
                names.extend(name_of(unit.unit_ref(dwarf), origin)?);
            }
        }
    }
    Ok(())
}

fn name_of(unit: UnitRef<Reader>, mut offset: UnitOffset) -> gimli::Result<Option<String>> {
    for _ in 0..MOST_LINKS {
        let entry = unit.entry(offset)?;
        let first_of = |names: [_; 2]| names.into_iter().find_map(|name| entry.attr_value(name));
        if let Some(name) = first_of([gimli::DW_AT_linkage_name, gimli::DW_AT_name]) {
            return Ok(Some(unit.attr_string(name)?.to_string_lossy()?.into()));
        }
        match first_of([gimli::DW_AT_specification, gimli::DW_AT_abstract_origin]) {
            Some(AttributeValue::UnitRef(next)) => offset = next,
            _ => break,
        }
    }
    Ok(None)
}
