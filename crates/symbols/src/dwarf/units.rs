//! Which unit describes an address, found without parsing the others.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use gimli::{DebugInfoOffset, UnitType};

use super::lines::LineTable;
use super::{Dwarf, SourceLine};

/// Ranges of addresses, which may overlap, each with a value.
pub(super) struct RangeMap<T> {
    /// By start, each with the highest end so far.
    ranges: Vec<(Range<u64>, u64, T)>,
}

impl<T: Copy + Ord> RangeMap<T> {
    /// Linkers move the ranges of code that they discarded to 0, or to 1 where 0 would end a list.
    pub fn new(ranges: Vec<(Range<u64>, T)>, has_code_at_0: bool) -> Self {
        let kept = ranges.into_iter();
        let kept =
            kept.filter(|(range, _)| !range.is_empty() && (range.start > 1 || has_code_at_0));
        let mut ranges: Vec<_> = kept.map(|(range, value)| (range, 0, value)).collect();
        ranges.sort_unstable_by_key(|(range, ..)| range.start);
        let mut highest = 0;
        for (range, reach, _) in &mut ranges {
            highest = range.end.max(highest);
            *reach = highest;
        }
        Self { ranges }
    }

    /// The lowest value at `address`. Of several copies of a function, linkers keep the first.
    pub fn at(&self, address: u64) -> Option<T> {
        let count = self.ranges.partition_point(|(r, ..)| r.start <= address);
        let before = self.ranges[..count].iter().rev();
        let near = before.take_while(|(_, reach, _)| *reach > address);
        let around = near.filter(|(range, ..)| range.end > address);
        around.map(|&(.., value)| value).min()
    }
}

struct Index {
    ranges: RangeMap<usize>,
    units: Vec<(DebugInfoOffset, OnceLock<Option<LineTable>>)>,
}

pub(super) struct Units {
    /// The units in `.debug_aranges`.
    listed: Index,
    /// The others, which only reading the head of each can tell. Clang lists none.
    unlisted: OnceLock<Index>,
    has_code_at_0: bool,
}

type UnitRanges = Vec<(DebugInfoOffset, Vec<Range<u64>>)>;

impl Units {
    pub fn new(dwarf: &Dwarf, has_code_at_0: bool) -> Self {
        let mut listed = UnitRanges::new();
        let mut headers = dwarf.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let mut entries = header.entries();
            let entries = std::iter::from_fn(|| entries.next().ok()?);
            let ranges = entries.map(|entry| entry.range().begin..entry.range().end);
            listed.push((header.debug_info_offset(), ranges.collect()));
        }
        Self {
            listed: Index::new(listed, has_code_at_0),
            unlisted: OnceLock::new(),
            has_code_at_0,
        }
    }

    pub fn line_at(
        &self,
        dwarf: &Dwarf,
        address: u64,
        fault: &OnceLock<String>,
    ) -> Option<SourceLine> {
        let (offset, lines) = self.listed.at(address).or_else(|| {
            let unlisted = self.unlisted.get_or_init(|| self.scan(dwarf, fault));
            unlisted.at(address)
        })?;
        let lines = lines.get_or_init(|| {
            let unit = dwarf.unit_header(*offset).and_then(|unit| dwarf.unit(unit));
            let lines = unit.and_then(|unit| LineTable::parse(dwarf, unit, self.has_code_at_0));
            lines.map_err(|error| fault.set(error.to_string())).ok()
        });
        lines.as_ref()?.at(address)
    }

    fn scan(&self, dwarf: &Dwarf, fault: &OnceLock<String>) -> Index {
        let listed: HashSet<_> = self.listed.units.iter().map(|unit| unit.0).collect();
        let mut found = UnitRanges::new();
        let mut headers = dwarf.units();
        let note = |error: gimli::Error| fault.set(error.to_string());
        while let Ok(Some(header)) = headers.next().map_err(note) {
            let has_code = matches!(
                header.type_(),
                UnitType::Compilation | UnitType::Skeleton(_)
            );
            let offset = header.debug_info_offset();
            if let Some(offset) = offset.filter(|offset| has_code && !listed.contains(offset)) {
                let ranges = dwarf.unit(header).and_then(|unit| self.ranges(dwarf, unit));
                found.push((offset, ranges.map_err(note).unwrap_or_default()));
            }
        }
        Index::new(found, self.has_code_at_0)
    }

    fn ranges(
        &self,
        dwarf: &Dwarf,
        unit: gimli::Unit<super::Reader>,
    ) -> gimli::Result<Vec<Range<u64>>> {
        let mut ranges = Vec::new();
        let mut declared = dwarf.unit_ranges(&unit)?;
        while let Some(range) = declared.next()? {
            ranges.push(range.begin..range.end);
        }
        // DWARF 2 has no way to declare several ranges.
        let root = unit.entry(unit.header.root_offset())?;
        if ranges.is_empty() && root.tag() == gimli::DW_TAG_compile_unit {
            ranges = LineTable::parse(dwarf, unit, self.has_code_at_0)?.ranges();
        }
        Ok(ranges)
    }
}

impl Index {
    fn new(mut units: UnitRanges, has_code_at_0: bool) -> Self {
        units.sort_by_key(|(offset, _)| *offset);
        let numbered = units.iter().enumerate();
        let ranges = numbered.flat_map(|(i, (_, all))| all.iter().map(move |r| (r.clone(), i)));
        Self {
            ranges: RangeMap::new(ranges.collect(), has_code_at_0),
            units: units.iter().map(|unit| (unit.0, OnceLock::new())).collect(),
        }
    }

    fn at(&self, address: u64) -> Option<&(DebugInfoOffset, OnceLock<Option<LineTable>>)> {
        self.units.get(self.ranges.at(address)?)
    }
}

impl<T> RangeMap<T> {
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.ranges.iter().map(|(range, ..)| range.clone())
    }
}
