//! Loads the DWARF sections that lines and inlined functions need, and no others.

use std::collections::HashMap;
use std::convert::Infallible;

use bytes::Bytes;
use elf::Elf;
use gimli::{RunTimeEndian, SectionId};

use super::reader::{Dwarf, Reader};
use crate::mapped::StableBytes;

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

pub(super) fn load(elf: &Elf, naming: Naming) -> Result<Dwarf, String> {
    let sections = read(elf, naming)?;
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(reader(elf, sections.get(&id))));
    Ok(dwarf)
}

pub(super) fn load_package(elf: &Elf) -> Option<gimli::DwarfPackage<Reader>> {
    // A package's index has ranges of every section, so none can be left out.
    let section = |id: SectionId| {
        let contents = id.dwo_name().and_then(|name| elf.contents_of(name));
        Ok::<_, gimli::Error>(reader(elf, contents.as_ref()))
    };
    gimli::DwarfPackage::load(section, reader(elf, None)).ok()
}

pub(super) fn empty() -> Dwarf {
    let nothing = Reader::new(StableBytes::default(), RunTimeEndian::Little);
    let Ok(dwarf) = Dwarf::load(|_| Ok::<_, Infallible>(nothing.clone()));
    dwarf
}

pub(super) fn reader(elf: &Elf, contents: Option<&Bytes>) -> Reader {
    let endian = if elf.is_big_endian() {
        RunTimeEndian::Big
    } else {
        RunTimeEndian::Little
    };
    Reader::new(StableBytes(contents.cloned().unwrap_or_default()), endian)
}

fn read(elf: &Elf, naming: Naming) -> Result<HashMap<SectionId, Bytes>, String> {
    std::thread::scope(|scope| {
        let present = NEEDED.map(|id| Some((id, elf.debug_section(naming(id)?)?)));
        let started = present.map(|present| {
            let (id, section) = present?;
            let is_slow = section.is_compressed() && section.size >= LARGE;
            let spawn =
                || std::thread::Builder::new().spawn_scoped(scope, || elf.contents(section));
            Some((id, section, is_slow.then(spawn).and_then(Result::ok)))
        });
        let finished = started.into_iter().flatten().map(|(id, section, thread)| {
            let contents = thread.and_then(|thread| thread.join().ok());
            let contents = contents.unwrap_or_else(|| elf.contents(section));
            Ok((id, contents.map_err(|e| format!("{}: {e}", id.name()))?))
        });
        finished.collect()
    })
}
