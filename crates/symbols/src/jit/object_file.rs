//! Writes a `PID.jo`: a relocatable ELF file whose sections lie at the addresses of the code.

use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::line_table;
use super::object_code::{ObjectCode, ObjectFunction};
use super::record::InstructionSet;

/// A gap of this size between two pieces of code starts a new section.
const SECTION_GAP: u64 = 4096;
/// The file has an empty section of this name if some of its lines are coarse.
pub const COARSE_LINES: &str = ".oprofile.coarse_lines";

struct Section<'a> {
    name: String,
    header: SectionHeader,
    /// Empty for code whose bytes are unknown, so that nobody disassembles made-up ones.
    data: Vec<u8>,
    code: Vec<&'a ObjectFunction>,
}

/// `None` if there is no code, or if it does not fit the machine's addresses.
pub fn write(
    object_code: &ObjectCode,
    machine: InstructionSet,
    build_id: Option<&[u8]>,
) -> Option<Vec<u8>> {
    if object_code.is_empty() {
        return None;
    }
    let mut sections = text_sections(object_code);
    let debug = line_table::sections(object_code, machine.is_64).ok()?;
    let debug = debug.into_iter();
    sections.extend(debug.map(|(name, data)| Section::new(name, elf::SHT_PROGBITS, data)));
    if (object_code.iter()).any(|placed| placed.code.has_coarse_lines) {
        sections.push(Section::new(COARSE_LINES, elf::SHT_PROGBITS, Vec::new()));
    }
    sections.extend(build_id.map(build_id_note));
    assemble(&sections, machine).ok()
}

impl Section<'_> {
    fn new(name: &str, sh_type: elf::SectionType, data: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            header: SectionHeader {
                sh_type,
                sh_size: data.len() as u64,
                sh_addralign: if sh_type == elf::SHT_NOTE { 4 } else { 1 },
                ..SectionHeader::default()
            },
            data,
            code: Vec::new(),
        }
    }
}

fn text_sections(object_code: &ObjectCode) -> Vec<Section<'_>> {
    let mut sections: Vec<Section<'_>> = Vec::new();
    for placed in object_code.iter() {
        let address = placed.function.address.0;
        let kind = match placed.code.bytes {
            Some(_) => elf::SHT_PROGBITS,
            None => elf::SHT_NOBITS,
        };
        let continues = |Section { header, .. }: &Section<'_>| {
            header.sh_type == kind && address - (header.sh_addr + header.sh_size) < SECTION_GAP
        };
        if !sections.last().is_some_and(continues) {
            let mut section = Section::new(&format!(".text.{}", sections.len()), kind, Vec::new());
            section.header.sh_addr = address;
            section.header.sh_flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
            sections.push(section);
        }
        let section = sections.last_mut().expect("one was just added");
        let offset = address - section.header.sh_addr;
        section.header.sh_size = offset + placed.function.size;
        if let Some(bytes) = &placed.code.bytes {
            section.data.resize(offset as usize, 0);
            section.data.extend(bytes);
        }
        section.code.push(placed);
    }
    sections
}

fn build_id_note(build_id: &[u8]) -> Section<'static> {
    let fields = [4, build_id.len() as u32, elf::NT_GNU_BUILD_ID.0].map(u32::to_ne_bytes);
    let note = [fields.as_flattened(), b"GNU\0", build_id].concat();
    Section::new(".note.gnu.build-id", elf::SHT_NOTE, note)
}

fn assemble(sections: &[Section<'_>], machine: InstructionSet) -> object::write::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::default(), machine.is_64, &mut file);

    writer.reserve_file_header();
    writer.reserve_null_section_index();
    writer.reserve_null_symbol_index();
    let mut reserved = Vec::new();
    let mut symbols = Vec::new();
    let mut end_without_bytes = None;
    for section in sections {
        let index = writer.reserve_section_index();
        let name = writer.add_section_name(section.name.as_bytes());
        let offset = writer.reserve(section.data.len() as u64, section.header.sh_addralign);
        reserved.push((name, offset));
        for ObjectFunction { function, .. } in &section.code {
            writer.reserve_symbol_index(Some(index));
            let name = writer.add_string(function.name.as_bytes());
            let value = function.address.0 - section.header.sh_addr;
            symbols.push((name, index, elf::STT_FUNC, value, function.size));
        }
        if section.header.sh_type == elf::SHT_NOBITS {
            end_without_bytes = Some((index, section.header.sh_size));
        }
    }
    // OProfile lets the last symbol run to the end of the file, which these sections lie beyond.
    if let Some((index, end)) = end_without_bytes {
        writer.reserve_symbol_index(Some(index));
        symbols.push((writer.add_string(b"_etext"), index, elf::STT_NOTYPE, end, 0));
    }
    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    if writer.symtab_shndx_needed() {
        writer.reserve_symtab_shndx_section_index();
    }
    writer.reserve_symtab_shndx();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();
    // Readers tell symbols apart by their file offsets, so sections without bytes need offsets too.
    let mut beyond_the_end = writer.reserved_len();

    writer.write_file_header(&FileHeader {
        e_type: elf::ET_REL,
        e_machine: machine.number,
        ..FileHeader::default()
    })?;
    for section in sections {
        writer.write_align(section.header.sh_addralign);
        writer.write(&section.data);
    }
    writer.write_null_symbol();
    for (name, section, kind, st_value, st_size) in symbols {
        writer.write_symbol(&Sym {
            section: Some(section.0),
            st_name: writer.string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, kind),
            st_value,
            st_size,
            st_other: elf::SymbolOther(0),
            st_shndx: elf::SymbolSection(0),
        });
    }
    writer.write_symtab_shndx();
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for (section, (name, mut sh_offset)) in sections.iter().zip(reserved) {
        if section.header.sh_type == elf::SHT_NOBITS {
            sh_offset = beyond_the_end;
            beyond_the_end = beyond_the_end.saturating_add(section.header.sh_size);
        }
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(name)),
            sh_offset,
            ..section.header
        });
    }
    writer.write_symtab_section_header(1);
    writer.write_symtab_shndx_section_header();
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}
