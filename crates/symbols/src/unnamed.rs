//! The functions of stripped code. Stripping keeps the unwind entries, and each covers a function.

use std::ops::Range;
use std::path::Path;

use elf::{Elf, limits};
use gimli::UnwindSection;
use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EndianSlice, RunTimeEndian};
use profile::{Function, LinkAddr, Offset};

use crate::address_map::AddressMap;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

pub(crate) struct UnnamedFunctions {
    /// The offsets of the functions, in ascending order.
    ranges: Vec<Range<u64>>,
    address_map: AddressMap,
}

impl UnnamedFunctions {
    pub fn read(binary: &Elf, address_map: AddressMap) -> Self {
        let in_image = |addresses: Range<u64>| {
            let Offset(start) = address_map.offset_of(LinkAddr(addresses.start))?;
            Some(start..start.checked_add(addresses.end - addresses.start)?)
        };
        let mut ranges = Vec::from_iter(entries(binary).into_iter().filter_map(in_image));
        ranges.sort_unstable_by_key(|range| (range.start, range.end));
        ranges.dedup_by(|next, kept| next.start < kept.end);
        Self {
            ranges,
            address_map,
        }
    }

    /// The function at `offset` of the image at `path`, as far as it lies in `gap`, the offsets
    /// around `offset` that have no name.
    pub fn at(&self, Offset(offset): Offset, gap: Range<u64>, path: &Path) -> Option<Function> {
        let not_above = self.ranges.partition_point(|range| range.start <= offset);
        let range = self.ranges[..not_above].last()?;
        let range = range.start.max(gap.start)..range.end.min(gap.end);
        let address = self.address_map.address_of(Offset(range.start))?;
        let image = path.file_name()?.to_string_lossy();
        range.contains(&offset).then(|| Function {
            start: Offset(range.start),
            size: range.end - range.start,
            address,
            name: format!("[{image}+{:#x}]", address.0),
        })
    }
}

/// The addresses that each unwind entry covers.
fn entries(elf: &Elf) -> Vec<Range<u64>> {
    let endian = match elf.is_big_endian() {
        true => RunTimeEndian::Big,
        false => RunTimeEndian::Little,
    };
    let read = |name| {
        let section = elf.debug_section(name)?;
        let contents = elf.contents_within(section, limits::CALL_FRAMES).ok()?;
        Some((section.address, contents))
    };
    let mut found = Vec::new();
    if let Some((address, contents)) = read(".eh_frame") {
        let mut frames = EhFrame::new(&contents, endian);
        frames.set_address_size(elf.address_size());
        let bases = BaseAddresses::default().set_eh_frame(address);
        add_entries(&frames, &bases, &mut found);
    }
    if let Some((_, contents)) = read(".debug_frame") {
        let mut frames = DebugFrame::new(&contents, endian);
        frames.set_address_size(elf.address_size());
        add_entries(&frames, &BaseAddresses::default(), &mut found);
    }
    found
}

fn add_entries<'a, S: UnwindSection<Slice<'a>>>(
    frames: &S,
    bases: &BaseAddresses,
    found: &mut Vec<Range<u64>>,
) {
    let mut entries = frames.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        // The entries of functions that the linker discarded start at 0.
        if let CieOrFde::Fde(entry) = entry
            && let Ok(entry) = entry.parse(S::cie_from_offset)
            && (1..entry.end_address()).contains(&entry.initial_address())
            && (found.len() as u64) < limits::SYMBOLS
        {
            found.push(entry.initial_address()..entry.end_address());
        }
    }
}
