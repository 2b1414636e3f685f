//! An image's call-frame information, and the rule that it gives for one address.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EndianSlice, NativeEndian, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection,
};
use object::{Object, ObjectSection, ObjectSegment, ReadCache, ReadRef, SectionKind};
use profile::Offset;

use super::arch::Arch;
use crate::Contents;

pub(super) type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Far above any real section. The size is a claim of a file that anyone can write.
const LARGEST_SECTION: u64 = 256 << 20;
/// Start-up code, which often has no call-frame information, is no longer than this.
const ENTRY_CODE: u64 = 128;

/// How to get from a frame to its caller's.
#[derive(Debug)]
pub(super) enum Step {
    Rule(Rule),
    /// The frame has no caller.
    Outermost,
    /// The code was built without call-frame information.
    FollowChain,
    /// Nothing describes this code, though its neighbours are described. It is probably
    /// assembly with no frame of its own, where following the chain would skip its caller.
    Unknown,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub cfa: CfaRule<usize>,
    /// By slot. Other registers keep their values.
    pub saved: Box<[(u8, RegisterRule<usize>)]>,
    pub return_address: u8,
    /// The caller was interrupted, so its address is not that after a call.
    pub is_signal_frame: bool,
    pub encoding: gimli::Encoding,
    section: Section,
}

#[derive(Clone, Copy, Debug)]
enum Section {
    EhFrame,
    DebugFrame,
}

#[derive(Debug, Default)]
pub(super) struct CallFrameTable {
    sections: [Vec<u8>; 2],
    bases: BaseAddresses,
    address_size: u8,
    /// The addresses of each described function and where its entry is, ascending.
    functions: Vec<(Range<u64>, Section, usize)>,
    /// The file offsets of each segment, and the address of the first.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    covers_most_code: bool,
}

impl CallFrameTable {
    /// A file that cannot be read has an empty table.
    pub fn load(contents: &Contents) -> Self {
        let table = match contents {
            // Not mapped: the file may be truncated while we read it.
            Contents::Open(file) => Self::parse(&ReadCache::new(PositionedFile { file, at: 0 })),
            Contents::Bytes(bytes) => Self::parse(bytes.as_slice()),
            Contents::Unavailable => None,
        };
        table.unwrap_or_default()
    }

    fn parse<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        let elf = object::File::parse(data).ok()?;
        let contents = |name| {
            let section = elf.section_by_name(name)?;
            let size = section.compressed_file_range().ok()?.uncompressed_size;
            (size.max(section.size()) <= LARGEST_SECTION).then_some(())?;
            Some(section.uncompressed_data().ok()?.into_owned())
        };
        let address = |name| {
            elf.section_by_name(name)
                .map_or(0, |section| section.address())
        };
        let segments = elf.segments().map(|segment| {
            let (start, size) = segment.file_range();
            (start..start.saturating_add(size), segment.address())
        });
        let mut table = Self {
            sections: [".eh_frame", ".debug_frame"].map(|name| contents(name).unwrap_or_default()),
            bases: BaseAddresses::default()
                .set_eh_frame(address(".eh_frame"))
                .set_text(address(".text"))
                .set_got(address(".got")),
            address_size: if elf.is_64() { 8 } else { 4 },
            segments: segments.collect(),
            entry: elf.entry(),
            ..Self::default()
        };
        let mut functions = table.index(&table.eh_frame(), Section::EhFrame);
        functions.extend(table.index(&table.debug_frame(), Section::DebugFrame));
        functions.sort_unstable_by_key(|(addresses, ..)| addresses.start);

        let text = elf
            .sections()
            .filter(|section| section.kind() == SectionKind::Text);
        let code: u128 = text.map(|section| u128::from(section.size())).sum();
        let described = functions
            .iter()
            .map(|(range, ..)| u128::from(range.end - range.start));
        let covers_most_code = described.sum::<u128>() * 2 > code;
        table.functions = functions;
        Some(Self {
            covers_most_code,
            ..table
        })
    }

    fn eh_frame(&self) -> EhFrame<Bytes<'_>> {
        let mut section = EhFrame::new(&self.sections[Section::EhFrame as usize], NativeEndian);
        section.set_address_size(self.address_size);
        section.set_vendor(VENDOR);
        section
    }

    fn debug_frame(&self) -> DebugFrame<Bytes<'_>> {
        let mut section =
            DebugFrame::new(&self.sections[Section::DebugFrame as usize], NativeEndian);
        section.set_address_size(self.address_size);
        section.set_vendor(VENDOR);
        section
    }

    fn index<'a, S: UnwindSection<Bytes<'a>>>(
        &self,
        section: &S,
        which: Section,
    ) -> Vec<(Range<u64>, Section, usize)> {
        let mut entries = section.entries(&self.bases);
        let entries = std::iter::from_fn(|| entries.next().ok().flatten());
        let functions = entries.filter_map(|entry| match entry {
            CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
            CieOrFde::Cie(_) => None,
        });
        let functions =
            functions.map(|f| (f.initial_address()..f.end_address(), which, f.offset()));
        functions
            .filter(|(addresses, ..)| !addresses.is_empty())
            .collect()
    }

    pub fn step_at(&self, offset: Offset, arch: &Arch, context: &mut UnwindContext<usize>) -> Step {
        let segment = self
            .segments
            .iter()
            .find(|(offsets, _)| offsets.contains(&offset.0));
        let Some((offsets, start)) = segment else {
            return Step::FollowChain;
        };
        let address = start.wrapping_add(offset.0 - offsets.start);
        let not_above = self
            .functions
            .partition_point(|(range, ..)| range.start <= address);
        match self.functions[..not_above].last() {
            Some(&(ref range, which, entry)) if range.contains(&address) => {
                let at = (which, entry, address);
                match which {
                    Section::EhFrame => self.rule(&self.eh_frame(), at, arch, context),
                    Section::DebugFrame => self.rule(&self.debug_frame(), at, arch, context),
                }
                .unwrap_or(Step::Unknown)
            }
            before
                if address.wrapping_sub(self.entry) < ENTRY_CODE
                    && before.is_none_or(|(range, ..)| range.start < self.entry)
                    && self.covers_most_code =>
            {
                Step::Outermost
            }
            _ if self.covers_most_code => Step::Unknown,
            _ => Step::FollowChain,
        }
    }

    fn rule<'a, S: UnwindSection<Bytes<'a>>>(
        &self,
        section: &S,
        (which, entry, address): (Section, usize, u64),
        arch: &Arch,
        context: &mut UnwindContext<usize>,
    ) -> Option<Step> {
        let function = section
            .fde_from_offset(&self.bases, entry.into(), S::cie_from_offset)
            .ok()?;
        let row = function
            .unwind_info_for_address(section, &self.bases, context, address)
            .ok()?;
        let return_address = function.cie().return_address_register();
        if row.register(return_address) == Some(RegisterRule::Undefined) {
            return Some(Step::Outermost);
        }
        let saved = row
            .registers()
            .filter_map(|(reg, rule)| Some((arch.slot(*reg)?, rule.clone())));
        Some(Step::Rule(Rule {
            cfa: row.cfa().clone(),
            saved: saved.collect(),
            return_address: arch.slot(return_address)?,
            is_signal_frame: function.is_signal_trampoline(),
            encoding: function.cie().encoding(),
            section: which,
        }))
    }

    /// The code of an expression in `rule`.
    pub fn expression(&self, rule: &Rule, at: UnwindExpression<usize>) -> Option<Bytes<'_>> {
        let code = self.sections[rule.section as usize]
            .get(at.offset..)?
            .get(..at.length)?;
        Some(EndianSlice::new(code, NativeEndian))
    }
}

/// Arm has an instruction of its own, for signed return addresses.
const VENDOR: gimli::Vendor = if cfg!(target_arch = "aarch64") {
    gimli::Vendor::AArch64
} else {
    gimli::Vendor::Default
};

/// Reads a file without moving its position, which other threads share.
struct PositionedFile<'a> {
    file: &'a std::fs::File,
    at: u64,
}

impl object::ReadCacheOps for PositionedFile<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        self.file
            .metadata()
            .map(|metadata| metadata.len())
            .map_err(drop)
    }

    fn seek(&mut self, position: u64) -> Result<u64, ()> {
        self.at = position;
        Ok(position)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        let len = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.at).map_err(drop)?;
        self.at += len as u64;
        Ok(len)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        std::os::unix::fs::FileExt::read_exact_at(self.file, buffer, self.at).map_err(drop)?;
        self.at += buffer.len() as u64;
        Ok(())
    }
}
