//! Loads the DWARF sections that lines and inlined functions need, and no others.

use std::collections::HashMap;
use std::convert::Infallible;

use elf::Elf;
use gimli::{RunTimeEndian, SectionId};

use super::reader::{Dwarf, Reader};
use super::section_data::SectionData;

const NEEDED: [SectionId; 10] = [
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugStr,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStrOffsets,
];

/// A section's name in the kind of file at hand.
type Naming = fn(SectionId) -> Option<&'static str>;

pub(super) fn load(elf: &Elf<'static>, naming: Naming) -> Result<Dwarf, String> {
    let mut sections = read(elf, naming)?;
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(reader(elf, sections.remove(&id))));
    Ok(dwarf)
}

pub(super) fn load_package(elf: &Elf<'static>) -> Option<gimli::DwarfPackage<Reader>> {
    // A package's index has ranges of every section, so none can be left out.
    let section = |id: SectionId| {
        let section = id.dwo_name().and_then(|name| elf.section(name));
        let contents = section.and_then(|section| SectionData::of(elf, section).ok());
        Ok::<_, gimli::Error>(reader(elf, contents))
    };
    gimli::DwarfPackage::load(section, reader(elf, None)).ok()
}

pub(super) fn empty() -> Dwarf {
    let nothing = Reader::new(SectionData::default(), RunTimeEndian::Little);
    let Ok(dwarf) = Dwarf::load(|_| Ok::<_, Infallible>(nothing.clone()));
    dwarf
}

pub(super) fn reader(elf: &Elf, contents: Option<SectionData>) -> Reader {
    let endian = if elf.is_big_endian() {
        RunTimeEndian::Big
    } else {
        RunTimeEndian::Little
    };
    Reader::new(contents.unwrap_or_default(), endian)
}

fn read(elf: &Elf<'static>, naming: Naming) -> Result<HashMap<SectionId, SectionData>, String> {
    let present = NEEDED.map(|id| Some((id, elf.debug_section(naming(id)?)?)));
    let contents = present.into_iter().flatten().map(|(id, section)| {
        // Every use needs the lines, and a fault in them is told with its cause.
        let later = (id != SectionId::DebugLine).then(|| SectionData::packed(elf, section));
        let contents = later
            .flatten()
            .map_or_else(|| SectionData::of(elf, section), Ok);
        Ok((id, contents.map_err(|e| format!("{}: {e}", id.name()))?))
    });
    contents.collect()
}
