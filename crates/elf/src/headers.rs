//! The file, section and program headers, in one shape for both classes.

use std::io;

use bytes::Bytes;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endianness, Pod};

use crate::input::ElfInput;
use crate::strings::string_at;

/// Where a module's sections other than `.text` are taken to be. In the file all are at 0.
const SPARE_ADDRESSES: u64 = 1 << 30;

// Far above what linkers write. Any user can have the recorder read a file, and these keep the
// work for one linear in its size.
const MAX_SECTIONS: u64 = 1 << 17;
const MAX_SECTION_NAME_LEN: usize = 256;
const MAX_SEGMENTS: usize = 256;
const MAX_NOTES: usize = 256;
const MAX_NOTES_SIZE: u64 = 1 << 16;

pub struct ElfHeaders {
    pub is_64: bool,
    pub endian: Endianness,
    pub machine: elf::Machine,
    /// Whether the file is an object file, as modules and `.jo` files are.
    pub(crate) is_relocatable: bool,
    /// The address at which a program starts.
    pub entry: u64,
    pub sections: Vec<ElfSection>,
    /// Whether the file ends before the end of its section headers, which come last.
    pub is_cut_short: bool,
    /// The segments that are loaded into memory.
    pub segments: Vec<ElfSegment>,
    pub build_id: Option<Vec<u8>>,
    /// How far [`Elf::move_to`](crate::Elf::move_to) has moved the addresses in `sections`. Other
    /// addresses in the file need the same added.
    pub shift: u64,
}

pub struct ElfSection {
    names: Bytes,
    name: u32,
    pub index: usize,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    /// Whether `address` was made up, because only loading a module gives the section one.
    pub(crate) is_unplaced: bool,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
}

#[derive(Clone, Copy)]
pub struct ElfSegment {
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
    pub is_code: bool,
}

impl ElfSection {
    pub fn name(&self) -> &[u8] {
        let rest = self.names.get(self.name as usize..).unwrap_or_default();
        string_at(&rest[..rest.len().min(MAX_SECTION_NAME_LEN)], 0)
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }

    pub fn is_code(&self) -> bool {
        self.flags.contains(elf::SHF_EXECINSTR) && !self.is_unplaced
    }

    pub fn has_contents(&self) -> bool {
        self.kind != elf::SHT_NOBITS && self.size > 0
    }

    pub(crate) fn is_dwarf(&self) -> bool {
        self.name().starts_with(b".debug_") || self.name().starts_with(b".zdebug_")
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.flags.contains(elf::SHF_COMPRESSED) || self.name().starts_with(b".zdebug_")
    }
}

impl ElfHeaders {
    pub(crate) fn parse(input: &ElfInput) -> io::Result<Self> {
        match *input.read(0, 5)? {
            [.., 2] => Self::parse_class::<FileHeader64<Endianness>>(input),
            _ => Self::parse_class::<FileHeader32<Endianness>>(input),
        }
    }

    pub fn code_sections(&self) -> impl Iterator<Item = &ElfSection> {
        self.sections.iter().filter(|section| section.is_code())
    }

    fn parse_class<H: FileHeader<Endian = Endianness>>(input: &ElfInput) -> io::Result<Self> {
        let not_elf = |_| io::Error::other("it is not an ELF file");
        let head = input.read(0, size_of::<H>() as u64)?;
        let header = H::parse(&*head).map_err(not_elf)?;
        let endian = header.endian().map_err(not_elf)?;
        let programs: Vec<H::ProgramHeader> = read_array(
            input,
            header.e_phoff(endian).into(),
            header.e_phnum(endian).into(),
        )?;
        let of_type = |kind| programs.iter().filter(move |p| p.p_type(endian) == kind);
        let segments = of_type(elf::PT_LOAD).map(|program| ElfSegment {
            offset: program.p_offset(endian).into(),
            address: program.p_vaddr(endian).into(),
            file_size: program.p_filesz(endian).into(),
            memory_size: program.p_memsz(endian).into(),
            alignment: program.p_align(endian).into(),
            is_code: program.p_flags(endian).contains(elf::PF_X),
        });
        // A program runs without section headers, so it may have broken ones.
        let mut sections = read_sections(input, header, endian).unwrap_or_default();
        let is_relocatable = header.e_type(endian) == elf::ET_REL;
        if is_relocatable {
            place_apart(&mut sections);
        }
        let note_sections = sections.iter().filter(|s| s.kind == elf::SHT_NOTE);
        let build_id = note_sections
            .map(|section| (section.offset, section.size))
            .chain(of_type(elf::PT_NOTE).map(|program| program.file_range(endian)))
            .filter(|&(_, size)| size <= MAX_NOTES_SIZE)
            .take(MAX_NOTES)
            .find_map(|(offset, size)| build_id_in(&input.read(offset, size).ok()?, endian));
        let table_size = u64::from(header.e_shnum(endian)) * size_of::<H::SectionHeader>() as u64;
        let table_offset: u64 = header.e_shoff(endian).into();
        Ok(Self {
            is_cut_short: table_offset != 0
                && table_offset.saturating_add(table_size) > input.size(),
            is_64: header.is_class_64(),
            endian,
            machine: header.e_machine(endian),
            is_relocatable,
            entry: header.e_entry(endian).into(),
            sections,
            segments: segments.take(MAX_SEGMENTS).collect(),
            build_id,
            shift: 0,
        })
    }
}

/// The build-id among `notes`, which have the same layout in both classes.
pub fn build_id_in(notes: &[u8], endian: Endianness) -> Option<Vec<u8>> {
    // The gABI pads the notes of 64-bit files to 8 bytes. Nearly all have 4, as Linux assumes.
    let note = [4, 8].into_iter().find_map(|padding| {
        let notes = NoteIterator::<FileHeader32<Endianness>>::new(endian, padding, notes).ok()?;
        notes.map_while(Result::ok).find(|note| {
            note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
        })
    })?;
    // Some build systems reserve the note and never fill it in.
    let id = note.desc();
    id.iter().any(|&byte| byte != 0).then(|| id.to_vec())
}

fn read_array<T: Pod>(input: &ElfInput, offset: u64, count: u64) -> io::Result<Vec<T>> {
    let bytes = input.read(offset, count * size_of::<T>() as u64)?;
    let array = object::pod::slice_from_all_bytes(&bytes);
    Ok(array.unwrap_or_default().to_vec())
}

fn read_sections<H: FileHeader<Endian = Endianness>>(
    input: &ElfInput,
    header: &H,
    endian: Endianness,
) -> Option<Vec<ElfSection>> {
    let offset = Some(header.e_shoff(endian).into()).filter(|&offset| offset != 0)?;
    let read = |count| read_array::<H::SectionHeader>(input, offset, count).ok();
    // Numbers too large for the file header are in the first section header.
    let count = match header.e_shnum(endian) {
        0 => read(1)?.first()?.sh_size(endian).into(),
        count => u64::from(count),
    };
    let all = read(count.min(MAX_SECTIONS))?;
    let names = match header.e_shstrndx(endian) {
        elf::SHN_XINDEX => all.first()?.sh_link(endian) as usize,
        index => index.0.into(),
    };
    let (names_offset, names_size) = all.get(names)?.file_range(endian)?;
    let names_size = names_size.min(MAX_SECTIONS * MAX_SECTION_NAME_LEN as u64);
    let names = input.read(names_offset, names_size).ok()?;
    let sections = all.iter().enumerate().map(|(index, section)| ElfSection {
        names: names.clone(),
        name: section.sh_name(endian),
        index,
        kind: section.sh_type(endian),
        flags: section.sh_flags(endian),
        address: section.sh_addr(endian).into(),
        is_unplaced: false,
        offset: section.sh_offset(endian).into(),
        size: section.sh_size(endian).into(),
        link: section.sh_link(endian),
        info: section.sh_info(endian),
    });
    Some(sections.collect())
}

/// Keeps the lines of a module's `.init.text` and the like from overlapping those of `.text`.
fn place_apart(sections: &mut [ElfSection]) {
    let mut next = SPARE_ADDRESSES;
    for section in sections {
        let is_loaded = section.flags.contains(elf::SHF_ALLOC);
        if is_loaded && section.address == 0 && section.name() != b".text" {
            (section.address, section.is_unplaced) = (next, true);
            next = section.end();
        }
    }
}
