//! Reads a program's data by address, as the program would find it in memory.

use std::cell::LazyCell;
use std::io;

use bytes::Bytes;
use object::elf;
use object::read::elf::Crel;

use crate::relocate::absolute_size;
use crate::{Elf, limits};

impl Elf<'_> {
    /// The `size` bytes, at most `limit`, that the file holds for `address`.
    pub(crate) fn stored(&self, address: u64, size: u64, limit: u64) -> io::Result<Bytes> {
        limits::check("it has", size, limit)?;
        let offset = self.headers.segments.iter().find_map(|segment| {
            let distance = address.checked_sub(segment.address)?;
            let is_inside = distance.checked_add(size)? <= segment.file_size;
            is_inside.then(|| segment.offset.checked_add(distance))?
        });
        let offset = offset.ok_or_else(|| io::Error::other("it lies outside the file"))?;
        self.input.read(offset, size)
    }

    /// Like [`stored`](Self::stored), with the pointers that the dynamic linker fills in, as if the
    /// file were loaded at its link-time address. Some linkers leave zeros in their place.
    pub(crate) fn loaded(&self, address: u64, size: u64, limit: u64) -> io::Result<Bytes> {
        let stored = self.stored(address, size, limit)?;
        // The 32-bit architectures keep each addend in its place.
        let relative = match self.headers.machine {
            elf::EM_X86_64 => elf::R_X86_64_RELATIVE,
            elf::EM_AARCH64 => elf::R_AARCH64_RELATIVE,
            elf::EM_PPC64 => elf::R_PPC64_RELATIVE,
            elf::EM_S390 => elf::R_390_RELATIVE,
            _ => return Ok(stored),
        };
        let exported = LazyCell::new(|| self.symbols(elf::SHT_DYNSYM).ok().flatten());
        let pointer = |relocation: Crel| {
            let base = match relocation.r_type {
                kind if kind == relative => 0,
                kind if absolute_size(self.headers.machine, kind) == Some(8) => {
                    exported.as_ref()?.get(relocation.r_sym as usize)?.address
                }
                _ => return None,
            };
            Some(base.wrapping_add_signed(relocation.r_addend))
        };
        let mut contents = limits::owned(stored)?;
        let tables = self.relocation_sections();
        let tables = tables.filter(|table| table.flags.contains(elf::SHF_ALLOC));
        for table in tables.take(MAX_DYNAMIC_TABLES) {
            self.each_relocation(table, |relocation| {
                let offset = usize::try_from(relocation.r_offset.wrapping_sub(address));
                let rest = offset.ok().and_then(|offset| contents.get_mut(offset..));
                if let Some(field) = rest.and_then(<[u8]>::first_chunk_mut)
                    && let Some(pointer) = pointer(relocation)
                {
                    *field = if self.is_big_endian() {
                        pointer.to_be_bytes()
                    } else {
                        pointer.to_le_bytes()
                    };
                }
            })?;
        }
        Ok(contents.into())
    }
}

/// Linkers write one table of relocations for data, and one for the PLT.
const MAX_DYNAMIC_TABLES: usize = 8;
