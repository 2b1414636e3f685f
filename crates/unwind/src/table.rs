//! An image's call-frame information, and the rule that it gives for one address.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;
use gimli::{
    CieOrFde, DebugFrame, EhFrame, EndianSlice, NativeEndian, RegisterRule, UnwindContext,
    UnwindExpression, UnwindOffset, UnwindSection,
};
use profile::Offset;

use crate::arch::{Arch, Chain};
use crate::elf::ElfParts;
use crate::image_bytes::ImageBytes;
use crate::rule::{Rule, Section, Step};
use crate::undescribed;

pub(super) type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Start-up code, which often has no call-frame information, has at most this many bytes.
const ENTRY_CODE: u64 = 128;
const STRIDE: usize = 16;

/// An image's call-frame information, indexed by address.
#[derive(Debug, Default)]
pub struct CallFrameTable {
    elf: ElfParts,
    /// In ascending order.
    functions: Vec<DescribedFunction>,
    /// The start of every [`STRIDE`]th function, which is searched first and stays in the CPU's cache.
    signposts: Vec<u64>,
    covers_most_code: bool,
    /// The debug file's table, which is sought for the first address that this table lacks.
    in_debug_file: OnceLock<Option<Box<Self>>>,
    /// How far the addresses in a debug file are below those of its binary.
    shift: u64,
}

/// A large program has 100,000 of these, so each takes only 16 bytes.
#[derive(Debug)]
struct DescribedFunction {
    start: u64,
    size: u32,
    /// The entry's offset in its section, shifted left over a bit that is set for `.debug_frame`.
    entry: u32,
}

impl DescribedFunction {
    /// `None` for a function that is empty, or of 4 GiB or more.
    fn new(addresses: Range<u64>, entry: Entry) -> Option<Self> {
        let size = addresses.end.checked_sub(addresses.start)?;
        let is_debug = entry.section != Section::EhFrame;
        Some(Self {
            start: addresses.start,
            size: u32::try_from(size).ok().filter(|&size| size > 0)?,
            entry: u32::try_from(entry.offset << 1 | usize::from(is_debug)).ok()?,
        })
    }

    fn addresses(&self) -> Range<u64> {
        self.start..self.start + u64::from(self.size)
    }

    fn entry(&self) -> Entry {
        Entry {
            section: match self.entry & 1 {
                0 => Section::EhFrame,
                _ => Section::DebugFrame,
            },
            offset: self.entry as usize >> 1,
        }
    }
}

/// Where a function's call-frame information lies.
#[derive(Clone, Copy, Debug)]
struct Entry {
    section: Section,
    offset: usize,
}

impl CallFrameTable {
    /// A file that cannot be read has an empty table.
    pub fn load(contents: &ImageBytes) -> Self {
        Self::of(ElfParts::read(contents).unwrap_or_default())
    }

    /// The table for [`ImageReader::debug_call_frames`](crate::ImageReader::debug_call_frames).
    pub fn of_debug_file(file: &elf::Elf) -> Self {
        Self {
            shift: file.headers.shift,
            ..Self::of(ElfParts::of(file))
        }
    }

    fn of(elf: ElfParts) -> Self {
        let mut table = Self {
            elf,
            ..Self::default()
        };
        let mut functions = table.index(&table.eh_frame(), Section::EhFrame);
        functions.extend(table.index(&table.debug_frame(), Section::DebugFrame));
        functions.sort_unstable_by_key(|function| function.start);

        let described = functions.iter().map(|function| u128::from(function.size));
        table.covers_most_code = described.sum::<u128>() * 2 > table.elf.code_size;
        let signposts = functions.iter().step_by(STRIDE);
        table.signposts = signposts.map(|function| function.start).collect();
        table.functions = functions;
        table
    }

    pub(super) fn arch(&self) -> Option<&'static Arch> {
        self.elf.arch
    }

    pub(super) fn has_back_chain(&self) -> bool {
        self.arch().is_some_and(Arch::has_back_chain)
    }

    pub(super) fn covers_most_code(&self) -> bool {
        self.covers_most_code
    }

    pub(super) fn is_static_program(&self) -> bool {
        self.elf.is_static
    }

    /// Arm has an instruction of its own, for signed return addresses.
    fn vendor(&self) -> gimli::Vendor {
        match self.arch().map(|arch| arch.chain) {
            Some(Chain::FrameRecord(_)) => gimli::Vendor::AArch64,
            _ => gimli::Vendor::Default,
        }
    }

    fn eh_frame(&self) -> EhFrame<Bytes<'_>> {
        let mut section = EhFrame::new(&self.elf.eh_frame, NativeEndian);
        section.set_address_size(self.elf.address_size);
        section.set_vendor(self.vendor());
        section
    }

    fn debug_frame(&self) -> DebugFrame<Bytes<'_>> {
        let mut section = DebugFrame::new(&self.elf.debug_frame, NativeEndian);
        section.set_address_size(self.elf.address_size);
        section.set_vendor(self.vendor());
        section
    }

    fn index<'a, S: UnwindSection<Bytes<'a>>>(
        &self,
        section: &S,
        which: Section,
    ) -> Vec<DescribedFunction> {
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
        let described = functions.filter_map(|function| {
            let entry = Entry {
                section: which,
                offset: function.offset(),
            };
            DescribedFunction::new(function.initial_address()..function.end_address(), entry)
        });
        described.collect()
    }

    fn address_of(&self, offset: Offset) -> Option<u64> {
        let mut segments = self.elf.segments.iter();
        let segment = segments.find(|segment| segment.offsets.contains(&offset.0))?;
        Some(
            segment
                .address
                .wrapping_add(offset.0 - segment.offsets.start),
        )
    }

    /// The last described function that starts at or below `address`.
    fn function_before(&self, address: u64) -> Option<&DescribedFunction> {
        let passed = self.signposts.partition_point(|&start| start <= address);
        let mut chunks = self.functions.chunks(STRIDE);
        let near = chunks.nth(passed.saturating_sub(1))?;
        near.iter().rfind(|function| function.start <= address)
    }

    /// The addresses of the described function at `offset`.
    pub(super) fn function_at(&self, offset: Offset) -> Option<Range<u64>> {
        let address = self.address_of(offset)?;
        let addresses = self.function_before(address)?.addresses();
        addresses.contains(&address).then_some(addresses)
    }

    /// The offsets of the described function at `offset`.
    pub(super) fn offsets_of_function(&self, offset: Offset) -> Option<Range<u64>> {
        let (addresses, address) = (self.function_at(offset)?, self.address_of(offset)?);
        let start = offset.0.checked_sub(address - addresses.start)?;
        Some(start..start.checked_add(addresses.end - addresses.start)?)
    }

    pub(super) fn is_go(&self, offset: Offset) -> bool {
        let go = self.elf.go.as_ref().zip(self.address_of(offset));
        go.is_some_and(|(go, address)| go.has_function_at(address))
    }

    /// How far from `offset` the function begins in which the Go closure there is written.
    pub(super) fn around_go_closure(&self, offset: Offset) -> Option<i64> {
        let address = self.address_of(offset)?;
        let start = self.elf.go.as_ref()?.around_closure(address)?;
        start.checked_signed_diff(address)
    }

    pub(super) fn starts_function(&self, offset: Offset) -> bool {
        let start = self.function_at(offset).map(|range| range.start);
        start.is_some() && start == self.address_of(offset)
    }

    /// Where the last described function before `offset` ends, or else 0.
    pub(super) fn end_of_last_function(&self, offset: Offset) -> Offset {
        let distance = self.address_of(offset).and_then(|address| {
            address.checked_sub(self.function_before(address)?.addresses().end)
        });
        Offset(distance.map_or(0, |distance| offset.0.saturating_sub(distance)))
    }

    /// Where the next described function after `offset` begins.
    pub(super) fn next_function(&self, offset: Offset) -> Option<Offset> {
        let address = self.address_of(offset)?;
        let passed = (self.functions).partition_point(|function| function.start <= address);
        let next = self.functions.get(passed)?;
        Some(Offset(offset.0.checked_add(next.start - address)?))
    }

    /// `None` if nothing describes the code at `offset`, not even the table that `debug_file` finds.
    pub(super) fn step_at(
        &self,
        offset: Offset,
        context: &mut UnwindContext<usize>,
        debug_file: impl FnOnce() -> Option<Self>,
    ) -> Option<Step> {
        let (arch, address) = (self.arch()?, self.address_of(offset)?);
        if let Some(step) = (self.elf.go.as_ref()).and_then(|go| go.step_at(address, arch)) {
            return Some(step);
        }
        let before = self.function_before(address);
        if let Some(function) = before.filter(|function| function.addresses().contains(&address)) {
            return Some(self.described(function.entry(), address, arch, context));
        }
        if self.elf.stubs.iter().any(|stubs| stubs.contains(&address))
            && let Some(rule) = undescribed::in_stub(arch)
        {
            return Some(Step::Rule(rule));
        }
        if let Some(debug) = self
            .in_debug_file
            .get_or_init(|| debug_file().map(Box::new))
            && let address = address.wrapping_sub(debug.shift)
            && let Some(function) = debug.function_before(address)
            && function.entry().section == Section::DebugFrame
            && function.addresses().contains(&address)
        {
            let entry = Entry {
                section: Section::InDebugFile,
                ..function.entry()
            };
            return Some(debug.described(entry, address, arch, context));
        }
        let is_entry = address.wrapping_sub(self.elf.entry) < ENTRY_CODE
            && before.is_none_or(|function| function.start < self.elf.entry);
        (is_entry && self.covers_most_code).then_some(Step::Outermost)
    }

    fn described(
        &self,
        entry: Entry,
        address: u64,
        arch: &Arch,
        context: &mut UnwindContext<usize>,
    ) -> Step {
        let step = match entry.section {
            Section::EhFrame => self.rule(&self.eh_frame(), entry, address, arch, context),
            _ => self.rule(&self.debug_frame(), entry, address, arch, context),
        };
        step.unwrap_or(Step::Unknown)
    }

    fn rule<'a, S: UnwindSection<Bytes<'a>>>(
        &self,
        section: &S,
        entry: Entry,
        address: u64,
        arch: &Arch,
        context: &mut UnwindContext<usize>,
    ) -> Option<Step> {
        let function = section
            .fde_from_offset(&self.elf.bases, entry.offset.into(), S::cie_from_offset)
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
        let mut all_saved = Vec::with_capacity(row.registers().count());
        all_saved.extend(saved);
        let is_unlinked = function.is_signal_trampoline() && !arch.has_back_chain();
        Some(Step::Rule(Rule {
            cfa: row.cfa().clone(),
            keeps_chain: !is_unlinked && arch.is_chained(row.cfa(), &all_saved),
            saved: all_saved[..].into(),
            return_address: slot(return_address)?,
            is_signal_frame: function.is_signal_trampoline(),
            go_role: None,
            encoding: function.cie().encoding(),
            section: entry.section,
        }))
    }

    /// The code of an expression in `rule`.
    pub(super) fn expression(&self, rule: &Rule, at: UnwindExpression<usize>) -> Option<Bytes<'_>> {
        let section = match rule.section {
            Section::EhFrame => &self.elf.eh_frame,
            Section::DebugFrame => &self.elf.debug_frame,
            Section::InDebugFile => &self.in_debug_file.get()?.as_ref()?.elf.debug_frame,
        };
        let code = section.get(at.offset..)?.get(..at.length)?;
        Some(EndianSlice::new(code, NativeEndian))
    }
}
