//! A module is not linked: its DWARF and descriptors mean nothing until they are relocated.

use std::io;

use bytes::Bytes;
use object::elf;

use crate::limits;
use crate::{Elf, ElfSection};

impl Elf<'_> {
    /// The table of the relocations that `section` needs, if this is an object file.
    pub(crate) fn relocations_of(&self, section: &ElfSection) -> Option<&ElfSection> {
        let mut tables = self.relocation_sections();
        tables.find(|table| self.headers.is_relocatable && table.info as usize == section.index)
    }

    pub(crate) fn relocate(&self, section: &ElfSection, stored: Bytes) -> io::Result<Bytes> {
        let Some(table) = self.relocations_of(section) else {
            return Ok(stored);
        };
        let Ok(Some(symbols)) = self.symbols(elf::SHT_SYMTAB) else {
            return Ok(stored);
        };
        let mut contents = limits::owned(stored)?;
        self.each_relocation(table, |relocation| {
            if let Some(size) = absolute_size(self.headers.machine, relocation.r_type)
                && let Some(stored_addend) = self.number(&contents, relocation.r_offset, size)
                && let Some(symbol) = symbols.get(relocation.r_sym as usize)
            {
                let addend = match table.kind {
                    elf::SHT_RELA => relocation.r_addend as u64,
                    _ => stored_addend,
                };
                let field = &mut contents[relocation.r_offset as usize..][..size];
                field.copy_from_slice(&symbol.address.wrapping_add(addend).to_le_bytes()[..size]);
                if self.is_big_endian() {
                    field.reverse();
                }
            }
        })?;
        Ok(contents.into())
    }
}

/// The size of the field, for a relocation that stores a symbol's address plus an addend.
pub(crate) fn absolute_size(machine: elf::Machine, kind: elf::RelocationType) -> Option<usize> {
    match (machine, kind) {
        (elf::EM_X86_64, elf::R_X86_64_64)
        | (elf::EM_AARCH64, elf::R_AARCH64_ABS64)
        | (elf::EM_PPC64, elf::R_PPC64_ADDR64)
        | (elf::EM_S390, elf::R_390_64) => Some(8),
        (elf::EM_X86_64, elf::R_X86_64_32)
        | (elf::EM_386, elf::R_386_32)
        | (elf::EM_AARCH64, elf::R_AARCH64_ABS32)
        | (elf::EM_ARM, elf::R_ARM_ABS32)
        | (elf::EM_PPC64, elf::R_PPC64_ADDR32)
        | (elf::EM_PPC, elf::R_PPC_ADDR32)
        | (elf::EM_S390, elf::R_390_32) => Some(4),
        _ => None,
    }
}
