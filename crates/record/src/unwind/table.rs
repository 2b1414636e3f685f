//! An image's call-frame information, and the rule that it gives for one address.

use std::ops::Range;

use gimli::{
    CieOrFde, DebugFrame, EhFrame, EndianSlice, NativeEndian, RegisterRule, UnwindContext,
    UnwindExpression, UnwindOffset, UnwindSection,
};
use profile::Offset;

use super::arch::Arch;
use super::elf::ElfParts;
use super::rule::{Rule, Section, Step};
use super::undescribed;
use crate::{HashMap, ImageBytes};

pub(super) type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Start-up code, which often has no call-frame information, is no longer than this.
const ENTRY_CODE: u64 = 128;
const STRIDE: usize = 16;

/// An image's call-frame information, indexed by address.
#[derive(Debug, Default)]
pub struct CallFrameTable {
    elf: ElfParts,
    /// The addresses of each described function and where its entry is, ascending.
    functions: Vec<(Range<u64>, Section, usize)>,
    /// The start of every [`STRIDE`]th function, which is searched first and stays in the cache.
    signposts: Vec<u64>,
    covers_most_code: bool,
}

impl CallFrameTable {
    /// A file that cannot be read has an empty table.
    pub fn load(contents: &ImageBytes) -> Self {
        let mut table = Self {
            elf: ElfParts::read(contents).unwrap_or_default(),
            ..Self::default()
        };
        let mut functions = table.index(&table.eh_frame(), Section::EhFrame);
        functions.extend(table.index(&table.debug_frame(), Section::DebugFrame));
        functions.sort_unstable_by_key(|(addresses, ..)| addresses.start);

        let described = functions
            .iter()
            .map(|(range, ..)| u128::from(range.end - range.start));
        table.covers_most_code = described.sum::<u128>() * 2 > table.elf.code_size;
        let signposts = functions.iter().step_by(STRIDE);
        table.signposts = signposts.map(|(range, ..)| range.start).collect();
        table.functions = functions;
        table
    }

    fn eh_frame(&self) -> EhFrame<Bytes<'_>> {
        let mut section = EhFrame::new(&self.elf.eh_frame, NativeEndian);
        section.set_address_size(self.elf.address_size);
        section.set_vendor(VENDOR);
        section
    }

    fn debug_frame(&self) -> DebugFrame<Bytes<'_>> {
        let mut section = DebugFrame::new(&self.elf.debug_frame, NativeEndian);
        section.set_address_size(self.elf.address_size);
        section.set_vendor(VENDOR);
        section
    }

    fn index<'a, S: UnwindSection<Bytes<'a>>>(
        &self,
        section: &S,
        which: Section,
    ) -> Vec<(Range<u64>, Section, usize)> {
        let mut entries = section.entries(&self.elf.bases);
        let entries = std::iter::from_fn(|| entries.next().ok().flatten());
        let mut common = HashMap::default();
        let mut common_entry = |section: &S, bases: &_, offset: S::Offset| {
            let read = || section.cie_from_offset(bases, offset);
            common
                .entry(UnwindOffset::into(offset))
                .or_insert_with(read)
                .clone()
        };
        let functions = entries.filter_map(|entry| match entry {
            CieOrFde::Fde(partial) => partial.parse(&mut common_entry).ok(),
            CieOrFde::Cie(_) => None,
        });
        let functions =
            functions.map(|f| (f.initial_address()..f.end_address(), which, f.offset()));
        functions
            .filter(|(addresses, ..)| !addresses.is_empty())
            .collect()
    }

    fn address_of(&self, offset: Offset) -> Option<u64> {
        let mut segments = self.elf.segments.iter();
        let (offsets, start) = segments.find(|(offsets, _)| offsets.contains(&offset.0))?;
        Some(start.wrapping_add(offset.0 - offsets.start))
    }

    /// The last described function that starts at or below `address`.
    fn function_before(&self, address: u64) -> Option<&(Range<u64>, Section, usize)> {
        let passed = self.signposts.partition_point(|&start| start <= address);
        let mut chunks = self.functions.chunks(STRIDE);
        let near = chunks.nth(passed.saturating_sub(1))?;
        near.iter().rfind(|(range, ..)| range.start <= address)
    }

    /// The addresses of the described function at `offset`.
    pub(super) fn function_at(&self, offset: Offset) -> Option<&Range<u64>> {
        let address = self.address_of(offset)?;
        let (range, ..) = self.function_before(address)?;
        range.contains(&address).then_some(range)
    }

    pub(super) fn step_at(
        &self,
        offset: Offset,
        arch: &Arch,
        context: &mut UnwindContext<usize>,
    ) -> Step {
        let Some(address) = self.address_of(offset) else {
            return Step::FollowChain;
        };
        match self.function_before(address) {
            Some(&(ref range, which, entry)) if range.contains(&address) => {
                let at = (which, entry, address);
                match which {
                    Section::EhFrame => self.rule(&self.eh_frame(), at, arch, context),
                    Section::DebugFrame => self.rule(&self.debug_frame(), at, arch, context),
                }
                .unwrap_or(Step::Unknown)
            }
            _ if self.elf.stubs.iter().any(|stubs| stubs.contains(&address))
                && let Some(rule) = undescribed::in_stub(arch) =>
            {
                Step::Rule(rule)
            }
            before
                if address.wrapping_sub(self.elf.entry) < ENTRY_CODE
                    && before.is_none_or(|(range, ..)| range.start < self.elf.entry)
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
            .fde_from_offset(&self.elf.bases, entry.into(), S::cie_from_offset)
            .ok()?;
        let row = function
            .unwind_info_for_address(section, &self.elf.bases, context, address)
            .ok()?;
        let return_address = function.cie().return_address_register();
        if row.register(return_address) == Some(RegisterRule::Undefined) {
            return Some(Step::Outermost);
        }
        let slot = |register| arch.slot_of_saved(register, return_address);
        let saved = row
            .registers()
            .filter_map(|(reg, rule)| Some((slot(*reg)?, rule.clone())));
        Some(Step::Rule(Rule {
            cfa: row.cfa().clone(),
            saved: saved.collect(),
            return_address: slot(return_address)?,
            is_signal_frame: function.is_signal_trampoline(),
            encoding: function.cie().encoding(),
            section: which,
        }))
    }

    /// The code of an expression in `rule`.
    pub(super) fn expression(&self, rule: &Rule, at: UnwindExpression<usize>) -> Option<Bytes<'_>> {
        let section = match rule.section {
            Section::EhFrame => &self.elf.eh_frame,
            Section::DebugFrame => &self.elf.debug_frame,
        };
        let code = section.get(at.offset..)?.get(..at.length)?;
        Some(EndianSlice::new(code, NativeEndian))
    }
}

/// Arm has an instruction of its own, for signed return addresses.
const VENDOR: gimli::Vendor = if cfg!(target_arch = "aarch64") {
    gimli::Vendor::AArch64
} else {
    gimli::Vendor::Default
};
