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

/// The packed size from which a section is worth a thread.
const LARGE: u64 = 128 << 10;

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
    std::thread::scope(|scope| {
        let present = NEEDED.map(|id| Some((id, elf.debug_section(naming(id)?)?)));
        let started = present.map(|present| {
            let (id, section) = present?;
            let is_slow = section.is_compressed() && section.size >= LARGE;
            let spawn = || {
                std::thread::Builder::new().spawn_scoped(scope, || SectionData::of(elf, section))
            };
            Some((id, section, is_slow.then(spawn).and_then(Result::ok)))
        });
        let finished = started.into_iter().flatten().map(|(id, section, thread)| {
            let contents = thread.and_then(|thread| thread.join().ok());
            let contents = contents.unwrap_or_else(|| SectionData::of(elf, section));
            Ok((id, contents.map_err(|e| format!("{}: {e}", id.name()))?))
        });
        finished.collect()
    })
}
