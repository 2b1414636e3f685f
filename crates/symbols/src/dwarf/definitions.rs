//! The line at which a function's definition starts, which addr2line does not tell.

use std::ptr;
use std::sync::{Arc, OnceLock};

use gimli::{Abbreviations, AttributeValue, DebugInfoOffset, UnitHeader, UnitOffset, UnitRef};

use super::inlined_names::MOST_LINKS;
use super::reader::{Dwarf, Reader};

/// The units that an entry can point into. Link-time optimisation and dwz keep a function's
/// description in another unit than its code.
#[derive(Default)]
pub(super) struct Definitions {
    units: OnceLock<Vec<OtherUnit>>,
    units_of_supplement: OnceLock<Vec<OtherUnit>>,
}

struct OtherUnit {
    header: UnitHeader<Reader>,
    abbreviations: OnceLock<Option<Arc<Abbreviations>>>,
}

impl Definitions {
    /// The first line of the function, or the inlined copy, at `offset` of `unit`. `main` is the
    /// binary's DWARF, which a split unit is not a part of.
    pub fn first_line(
        &self,
        main: &Dwarf,
        unit: UnitRef<Reader>,
        mut offset: UnitOffset,
    ) -> Option<u32> {
        let (mut dwarf, mut header) = (unit.dwarf, &unit.header);
        let mut abbreviations = &*unit.abbreviations;
        for _ in 0..MOST_LINKS {
            let entry = header.entry(abbreviations, offset).ok()?;
            if let Some(line) = entry.attr_value(gimli::DW_AT_decl_line) {
                return line.udata_value()?.try_into().ok();
            }
            let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            let target = match links.into_iter().find_map(|link| entry.attr_value(link))? {
                AttributeValue::UnitRef(next) => {
                    offset = next;
                    continue;
                }
                AttributeValue::DebugInfoRef(target) => target,
                AttributeValue::DebugInfoRefSup(target) => {
                    dwarf = dwarf.sup()?;
                    target
                }
                _ => return None,
            };
            let other = self.unit_with(main, dwarf, target)?;
            header = &other.header;
            let parse = || dwarf.abbreviations(header).ok();
            abbreviations = other.abbreviations.get_or_init(parse).as_deref()?;
            offset = target.to_unit_offset(header)?;
        }
        None
    }

    fn unit_with(&self, main: &Dwarf, dwarf: &Dwarf, entry: DebugInfoOffset) -> Option<&OtherUnit> {
        let units = if ptr::eq(dwarf, main) {
            &self.units
        } else {
            ptr::eq(dwarf, main.sup()?).then_some(&self.units_of_supplement)?
        };
        let units = units.get_or_init(|| {
            let mut headers = dwarf.units();
            let headers = std::iter::from_fn(|| headers.next().ok()?);
            Vec::from_iter(headers.map(|header| OtherUnit {
                header,
                abbreviations: OnceLock::new(),
            }))
        });
        let started = units.partition_point(|unit| unit.header.offset().0 <= entry.0);
        units[..started].last()
    }
}
