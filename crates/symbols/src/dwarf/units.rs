//! Which unit describes an address, found without parsing the others.
//!
//! This stands beside addr2line's own lookup for three reasons. addr2line parses the first entry
//! and the abbreviations of every unit before its first answer, while this reads only
//! `.debug_aranges` and the units that were sampled. Its context cannot be shared by threads. And
//! it skips the units of OProfile's `.jo` files, whose abbreviations are malformed.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use gimli::{DebugInfoOffset, DebugLineOffset, Section, UnitType};

use super::line_programs;
use super::lines::{LineTable, SourceLine};
use super::range_map::RangeMap;
use super::reader::{Dwarf, Reader};

struct Unit {
    offset: DebugInfoOffset,
    /// The line program with the same index as this unit, and the code that it must describe.
    guess: Option<(DebugLineOffset, Vec<Range<u64>>)>,
    lines: OnceLock<Option<LineTable>>,
}

struct Index {
    ranges: RangeMap<usize>,
    units: Vec<Unit>,
}

pub(super) struct Units {
    /// The units in `.debug_aranges`.
    listed: Index,
    /// The other units, which are found by reading the first entry of each. Clang lists none.
    unlisted: OnceLock<Index>,
    has_code_at_0: bool,
}

type Ranged = (Unit, Vec<Range<u64>>);

impl Units {
    pub fn new(dwarf: &Dwarf, has_code_at_0: bool) -> Self {
        let mut listed: Vec<Ranged> = Vec::new();
        let mut headers = dwarf.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let mut entries = header.entries();
            let entries = std::iter::from_fn(|| entries.next().ok()?);
            let ranges = entries.map(|entry| entry.range().begin..entry.range().end);
            listed.push((Unit::unread(header.debug_info_offset()), ranges.collect()));
        }
        listed.sort_by_key(|(unit, _)| unit.offset);
        let is_costly = dwarf.debug_info.reader().is_packed();
        let programs = is_costly.then(|| line_programs::of_each(dwarf, listed.len()));
        let unlisted = OnceLock::new();
        if let Some(programs) = programs.flatten() {
            for ((unit, code), program) in listed.iter_mut().zip(programs) {
                unit.guess = Some((program, code.clone()));
            }
            // No line program is left for another unit.
            unlisted.get_or_init(|| Index::new(Vec::new(), has_code_at_0));
        }
        Self {
            listed: Index::new(listed, has_code_at_0),
            unlisted,
            has_code_at_0,
        }
    }

    /// The line at `address`, and its discriminator.
    pub fn line_at(
        &self,
        dwarf: &Dwarf,
        address: u64,
        fault: &OnceLock<String>,
    ) -> Option<(SourceLine, u32)> {
        let unit = self.listed.at(address).or_else(|| {
            let unlisted = self.unlisted.get_or_init(|| self.scan(dwarf, fault));
            unlisted.at(address)
        })?;
        let lines = unit.lines.get_or_init(|| {
            if let Some((program, code)) = &unit.guess
                && let Some(lines) =
                    line_programs::lines_for(dwarf, *program, code, self.has_code_at_0)
            {
                return Some(lines);
            }
            let header = dwarf.unit_header(unit.offset);
            let lines = header.and_then(|header| self.lines_of(dwarf, dwarf.unit(header)?));
            lines.map_err(|error| fault.set(error.to_string())).ok()
        });
        lines.as_ref()?.at(address)
    }

    fn lines_of(&self, dwarf: &Dwarf, unit: gimli::Unit<Reader>) -> gimli::Result<LineTable> {
        LineTable::parse(dwarf, unit.line_program, unit.comp_dir, self.has_code_at_0)
    }

    fn scan(&self, dwarf: &Dwarf, fault: &OnceLock<String>) -> Index {
        let listed: HashSet<_> = self.listed.units.iter().map(|unit| unit.offset).collect();
        let mut found = Vec::new();
        let mut headers = dwarf.units();
        let mut next_program = DebugLineOffset(0);
        let note = |error: gimli::Error| fault.set(error.to_string());
        while let Ok(Some(header)) = headers.next().map_err(note) {
            let has_code = matches!(
                header.type_(),
                UnitType::Compilation | UnitType::Skeleton(_)
            );
            let offset = header.debug_info_offset();
            if let Some(offset) = offset.filter(|offset| has_code && !listed.contains(offset)) {
                let address_size = header.address_size();
                let ranged = match dwarf.unit(header) {
                    Ok(unit) => self.ranged(dwarf, offset, unit),
                    // The `.jo` files of OProfile's opjitconv have malformed abbreviations, and a
                    // sound line program for each unit, in the same order.
                    Err(error) if listed.is_empty() => {
                        let lines = self.bare_lines(dwarf, &mut next_program, address_size);
                        lines.map(|lines| Unit::read(offset, lines)).or(Err(error))
                    }
                    Err(error) => Err(error),
                };
                found.extend(ranged.map_err(note));
            }
        }
        Index::new(found, self.has_code_at_0)
    }

    fn ranged(
        &self,
        dwarf: &Dwarf,
        offset: DebugInfoOffset,
        unit: gimli::Unit<Reader>,
    ) -> gimli::Result<Ranged> {
        let mut ranges = Vec::new();
        let mut declared = dwarf.unit_ranges(&unit)?;
        while let Some(range) = declared.next()? {
            ranges.push(range.begin..range.end);
        }
        // DWARF 2 has no way to declare several ranges.
        let root = unit.entry(unit.header.root_offset())?;
        if ranges.is_empty() && root.tag() == gimli::DW_TAG_compile_unit {
            return Ok(Unit::read(offset, self.lines_of(dwarf, unit)?));
        }
        Ok((Unit::unread(offset), ranges))
    }

    /// The lines of the program at `offset`, which is moved past it.
    fn bare_lines(
        &self,
        dwarf: &Dwarf,
        offset: &mut DebugLineOffset,
        address_size: u8,
    ) -> gimli::Result<LineTable> {
        let program = dwarf
            .debug_line
            .program(*offset, address_size, None, None)?;
        let header = program.header();
        offset.0 += usize::from(header.format().initial_length_size()) + header.unit_length();
        LineTable::parse(dwarf, Some(program), None, self.has_code_at_0)
    }
}

impl Unit {
    fn unread(offset: DebugInfoOffset) -> Self {
        let (guess, lines) = (None, OnceLock::new());
        Self {
            offset,
            guess,
            lines,
        }
    }

    fn read(offset: DebugInfoOffset, lines: LineTable) -> Ranged {
        let ranges = lines.ranges();
        let (guess, lines) = (None, Some(lines).into());
        (
            Self {
                offset,
                guess,
                lines,
            },
            ranges,
        )
    }
}

impl Index {
    fn new(mut units: Vec<Ranged>, has_code_at_0: bool) -> Self {
        units.sort_by_key(|(unit, _)| unit.offset);
        let numbered = units.iter().enumerate();
        let ranges = numbered.flat_map(|(i, (_, all))| all.iter().map(move |r| (r.clone(), i)));
        Self {
            ranges: RangeMap::new(ranges.collect(), has_code_at_0),
            units: units.into_iter().map(|(unit, _)| unit).collect(),
        }
    }

    fn at(&self, address: u64) -> Option<&Unit> {
        self.units.get(self.ranges.at(address)?)
    }
}
