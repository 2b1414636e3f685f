//! The parts of an ELF file that unwinding needs.

use std::ops::Range;

use elf::{Elf, ElfInput, GoTable, limits};

use crate::arch::Arch;
use crate::go::GoFrames;
use crate::image_bytes::ImageBytes;

#[derive(Debug, Default)]
pub(super) struct ElfParts {
    pub arch: Option<&'static Arch>,
    pub go: Option<GoFrames>,
    pub eh_frame: Vec<u8>,
    pub debug_frame: Vec<u8>,
    pub bases: gimli::BaseAddresses,
    pub address_size: u8,
    pub segments: Vec<Segment>,
    pub entry: u64,
    /// Whether the file is a program that needs no loader.
    pub is_static: bool,
    /// The addresses of the PLT stubs that leave the stack alone.
    pub stubs: Vec<Range<u64>>,
    /// The size of all sections of code.
    pub code_size: u128,
}

#[derive(Debug)]
pub(super) struct Segment {
    pub offsets: Range<u64>,
    /// The address of the first byte.
    pub address: u64,
}

impl ElfParts {
    /// `None` unless `contents` are an ELF file in this machine's byte order.
    pub fn read(contents: &ImageBytes) -> Option<Self> {
        let input = match contents {
            ImageBytes::Open(file) => ElfInput::of_file(file).ok()?,
            ImageBytes::Bytes(bytes) => ElfInput::of_bytes(bytes.clone()),
            ImageBytes::Unavailable => return None,
        };
        let elf = Elf::parse(input).ok()?;
        let is_native = elf.is_big_endian() == cfg!(target_endian = "big");
        is_native.then(|| Self::of(&elf))
    }

    pub fn of(elf: &Elf) -> Self {
        let headers = &elf.headers;
        let address = |name| elf.section(name).map_or(0, |section| section.address);
        let frames = |name| {
            let section = elf.debug_section(name)?;
            let contents = elf.contents_within(section, limits::CALL_FRAMES);
            contents.ok().map(Vec::from)
        };
        let segments = headers.segments.iter().map(|segment| {
            let end = segment.offset.saturating_add(segment.file_size);
            Segment {
                offsets: segment.offset..end,
                address: segment.address,
            }
        });
        // The first 32 bytes of `.plt` call the loader, and do use the stack.
        let stubs = [(".plt", 32), (".iplt", 0)].map(|(name, skipped)| {
            let section = elf.section(name)?;
            Some(section.address.checked_add(skipped)?..section.end())
        });
        let go = GoTable::read(elf).ok().flatten();
        // Go's `.debug_frame` is compressed, and says less than Go's own table.
        let debug_frame = go.is_none().then(|| frames(".debug_frame")).flatten();
        Self {
            arch: Arch::of_file(headers.machine.0, headers.is_64),
            go: go.map(GoFrames),
            is_static: headers.entry != 0 && elf.section(".interp").is_none(),
            eh_frame: frames(".eh_frame").unwrap_or_default(),
            debug_frame: debug_frame.unwrap_or_default(),
            bases: gimli::BaseAddresses::default()
                .set_eh_frame(address(".eh_frame"))
                .set_text(address(".text"))
                .set_got(address(".got")),
            address_size: elf.address_size(),
            segments: segments.collect(),
            stubs: stubs.into_iter().flatten().collect(),
            entry: elf.code_address(headers.entry),
            code_size: headers.code_sections().map(|s| u128::from(s.size)).sum(),
        }
    }
}
