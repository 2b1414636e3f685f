//! An ELF file of any class and byte order, whose parts are read when they are asked for.

use std::io;

use bytes::Bytes;
use object::Endian;

use crate::compression::Compression;
use crate::headers::{ElfHeaders, ElfSection};
use crate::input::ElfInput;
use crate::limits;
use crate::packed::PackedSection;

/// An ELF file whose headers have been read.
pub struct Elf<'a> {
    pub input: ElfInput<'a>,
    pub headers: ElfHeaders,
    /// Whether `input` was unpacked from a compressed file.
    pub is_unpacked: bool,
}

impl<'a> Elf<'a> {
    pub fn parse(input: ElfInput<'a>) -> io::Result<Self> {
        Ok(Self {
            headers: ElfHeaders::parse(&input)?,
            input,
            is_unpacked: false,
        })
    }

    /// Like [`parse`](Self::parse), but unpacks a compressed file, as kernels and modules often are.
    pub fn open(input: ElfInput<'a>) -> io::Result<Self> {
        Self::unpack_within(input, limits::UNPACKED_FILE)
    }

    /// RHEL keeps the functions that `.dynsym` lacks in a compressed ELF file inside the binary.
    pub fn mini_debug_info(&self) -> io::Result<Option<Self>> {
        let Some(section) = self.section(".gnu_debugdata") else {
            return Ok(None);
        };
        let packed = ElfInput::of_bytes(self.contents(section)?);
        let mut mini = Self::unpack_within(packed, limits::UNPACKED_MINI_DEBUG_INFO)?;
        mini.move_to(self);
        Ok(Some(mini))
    }

    /// Gives a debug file the addresses of its binary. prelink, which RHEL 6 runs every night,
    /// moves a library as a whole and leaves its debug file as it was.
    pub fn move_to(&mut self, binary: &Elf) {
        if let (Some(own), Some(moved)) = (self.section(".text"), binary.section(".text"))
            && own.size == moved.size
        {
            self.headers.shift = moved.address.wrapping_sub(own.address);
            for section in &mut self.headers.sections {
                section.address = section.address.wrapping_add(self.headers.shift);
            }
        }
    }

    fn unpack_within(input: ElfInput<'a>, limit: u64) -> io::Result<Self> {
        let Some(compression) = Compression::of_file(&input.read(0, 4)?) else {
            return Self::parse(input);
        };
        let unpacked = compression.unpack_elf(input.stream(0, input.size())?, limit)?;
        Ok(Self {
            is_unpacked: true,
            ..Self::parse(ElfInput::of_bytes(unpacked))?
        })
    }

    pub fn is_big_endian(&self) -> bool {
        self.headers.endian.is_big_endian()
    }

    /// The size of an address in bytes.
    pub fn address_size(&self) -> u8 {
        if self.headers.is_64 { 8 } else { 4 }
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.headers.build_id.as_deref()
    }

    pub fn section(&self, name: &str) -> Option<&ElfSection> {
        let mut sections = self.headers.sections.iter();
        sections.find(|section| section.name() == name.as_bytes())
    }

    /// The section `name` if it has contents. `.debug_X` is also found as `.zdebug_X`, its old
    /// compressed form.
    pub fn debug_section(&self, name: &str) -> Option<&ElfSection> {
        let old = || self.section(&name.replacen(".debug_", ".zdebug_", 1));
        let section = self.section(name).or_else(old);
        section.filter(|section| section.has_contents())
    }

    pub fn has_dwarf(&self) -> bool {
        self.debug_section(".debug_info").is_some()
    }

    /// False for a debug file, which keeps only the headers of the code's sections.
    pub fn has_code(&self) -> bool {
        self.headers.sections.is_empty()
            || self.headers.code_sections().any(ElfSection::has_contents)
    }

    /// The contents of `section`: unpacked, and relocated if this is a module.
    pub fn contents(&self, section: &ElfSection) -> io::Result<Bytes> {
        let limit = if section.is_dwarf() {
            limits::DWARF_SECTION
        } else {
            limits::OTHER_SECTION
        };
        self.contents_within(section, limit)
    }

    /// Like [`contents`](Self::contents), but fails beyond `limit` bytes, packed or unpacked.
    pub fn contents_within(&self, section: &ElfSection, limit: u64) -> io::Result<Bytes> {
        if !section.has_contents() {
            return Ok(Bytes::new());
        }
        limits::check("it has", section.size, limit)?;
        let contents = if section.is_compressed() {
            PackedSection::new(&self.input, &self.headers, section)
                .unpack(limit)?
                .into()
        } else {
            self.input.read(section.offset, section.size)?
        };
        self.relocate(section, contents)
    }

    /// Whether the contents of `section` are simply its range of the file, and are all there.
    pub fn is_stored_as_is(&self, section: &ElfSection) -> bool {
        section.has_contents()
            && !section.is_compressed()
            && self.relocations_of(section).is_none()
            && section.offset.saturating_add(section.size) <= self.input.size()
    }

    /// The contents of the section `name`, if there is one and it can be read.
    pub fn contents_of(&self, name: &str) -> Option<Bytes> {
        self.contents(self.section(name)?).ok()
    }

    /// `section` for unpacking later, if it is compressed and needs no relocating.
    pub fn packed(&self, section: &ElfSection) -> Option<PackedSection<'a>> {
        let is_packed = section.has_contents() && section.is_compressed();
        (is_packed && self.relocations_of(section).is_none())
            .then(|| PackedSection::new(&self.input, &self.headers, section))
    }

    /// The unsigned number of `size` bytes, at most 8, at `offset` of `bytes`.
    pub fn number(&self, bytes: &[u8], offset: u64, size: usize) -> Option<u64> {
        let field = bytes.get(offset.try_into().ok()?..)?.get(..size)?.iter();
        let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        Some(if self.is_big_endian() {
            field.fold(0, append)
        } else {
            field.rev().fold(0, append)
        })
    }
}
