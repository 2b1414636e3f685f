//! Symbol and relocation tables.

use std::io;

use bytes::Bytes;
use object::Endianness;
use object::elf::{self, Rel32, Rel64, Rela32, Rela64, Sym32, Sym64};
use object::read::elf::{Crel, Sym};

use crate::limits;
use crate::{Elf, ElfSection};

pub struct ElfSymbol<'a> {
    /// An offset into [`ElfSymbols::names`].
    pub name: u32,
    pub address: u64,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub section: Option<&'a ElfSection>,
}

/// A symbol table with its names.
pub struct ElfSymbols<'a> {
    elf: &'a Elf<'a>,
    entries: Bytes,
    /// Each symbol's section, in a file that has more of them than a symbol has bits for.
    extended_indices: Bytes,
    pub names: Bytes,
}

impl<'a> ElfSymbols<'a> {
    pub fn get(&self, index: usize) -> Option<ElfSymbol<'a>> {
        if self.elf.headers.is_64 {
            self.decode::<Sym64<_>>(index)
        } else {
            self.decode::<Sym32<_>>(index)
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = ElfSymbol<'a>> {
        (0..).map_while(|index| self.get(index))
    }

    fn decode<S: Sym<Endian = Endianness>>(&self, index: usize) -> Option<ElfSymbol<'a>> {
        let entry = self.entries.get(index.checked_mul(size_of::<S>())?..)?;
        let (symbol, _) = object::pod::from_bytes::<S>(entry).ok()?;
        let headers = &self.elf.headers;
        let section = match symbol.st_shndx(headers.endian) {
            elf::SHN_XINDEX => self.elf.number(&self.extended_indices, 4 * index as u64, 4),
            elf::SymbolSection(section @ 1..elf::SHN_LORESERVE) => Some(section.into()),
            _ => None,
        };
        let section = section.and_then(|index| headers.sections.get(index as usize));
        let base = match section {
            Some(section) if headers.is_relocatable => section.address,
            Some(_) => headers.shift,
            None => 0,
        };
        let value: u64 = symbol.st_value(headers.endian).into();
        Some(ElfSymbol {
            name: symbol.st_name(headers.endian),
            address: value.wrapping_add(base),
            size: symbol.st_size(headers.endian).into(),
            kind: symbol.st_type(),
            binding: symbol.st_bind(),
            section,
        })
    }
}

impl Elf<'_> {
    /// The table of type `SHT_SYMTAB` or `SHT_DYNSYM`, if there is one.
    pub fn symbols(&self, kind: elf::SectionType) -> io::Result<Option<ElfSymbols<'_>>> {
        let sections = &self.headers.sections;
        let Some(table) = sections.iter().find(|section| section.kind == kind) else {
            return Ok(None);
        };
        let entry_size = if self.headers.is_64 {
            size_of::<Sym64<Endianness>>()
        } else {
            size_of::<Sym32<Endianness>>()
        };
        let count = table.size / entry_size as u64;
        if count > limits::SYMBOLS {
            let text = format!("it has more than the limit of {} symbols", limits::SYMBOLS);
            return Err(io::Error::other(text));
        }
        let names = sections.get(table.link as usize);
        let names = names.ok_or_else(|| io::Error::other("it has no names"))?;
        let extends = |section: &&ElfSection| {
            section.kind == elf::SHT_SYMTAB_SHNDX && section.link as usize == table.index
        };
        let read = |section: &ElfSection, at_most: u64| {
            self.input.read(section.offset, section.size.min(at_most))
        };
        let extension = sections.iter().find(extends);
        let extended_indices = extension.map(|section| read(section, 4 * count));
        let mut symbols = ElfSymbols {
            elf: self,
            entries: read(table, table.size)?,
            extended_indices: extended_indices.transpose()?.unwrap_or_default(),
            names: Bytes::new(),
        };
        // A string table can claim any size, so a large one is read only as far as it is used.
        let mut used = names.size;
        if used > limits::OTHER_SECTION {
            let last = symbols.iter().map(|symbol| symbol.name).max();
            used = u64::from(last.unwrap_or(0)) + limits::NAME_LEN as u64;
        }
        symbols.names = read(names, used)?;
        Ok(Some(symbols))
    }

    pub fn has_symtab(&self) -> bool {
        let mut sections = self.headers.sections.iter();
        sections.any(|section| section.kind == elf::SHT_SYMTAB)
    }

    /// The address that `.symtab` gives for each of `names`.
    pub fn addresses_of<const N: usize>(&self, names: [&str; N]) -> [Option<u64>; N] {
        let mut addresses = [None; N];
        if let Ok(Some(symbols)) = self.symbols(elf::SHT_SYMTAB) {
            for symbol in symbols.iter() {
                let text = symbols
                    .names
                    .get(symbol.name as usize..)
                    .unwrap_or_default();
                let is_it =
                    |name: &&str| matches!(text.strip_prefix(name.as_bytes()), Some([0, ..]));
                if let Some(i) = names.iter().position(is_it) {
                    addresses[i] = Some(symbol.address);
                }
            }
        }
        addresses
    }

    pub fn relocation_sections(&self) -> impl Iterator<Item = &ElfSection> {
        let sections = self.headers.sections.iter();
        sections.filter(|section| matches!(section.kind, elf::SHT_REL | elf::SHT_RELA))
    }

    /// Visits the entries of one of the relocation sections.
    pub fn each_relocation(
        &self,
        section: &ElfSection,
        mut visit: impl FnMut(Crel),
    ) -> io::Result<()> {
        fn entries<T: object::Pod>(bytes: &[u8]) -> impl Iterator<Item = &T> {
            let entries = object::pod::slice_from_all_bytes(bytes);
            entries.unwrap_or_default().iter()
        }
        let stream = self.input.stream(section.offset, section.size)?;
        let endian = self.headers.endian;
        stream.for_each_chunk(
            |bytes| match (self.headers.is_64, section.kind == elf::SHT_RELA) {
                (true, true) => entries::<Rela64<_>>(bytes)
                    .for_each(|entry| visit(Crel::from_rela(entry, endian, false))),
                (false, true) => entries::<Rela32<_>>(bytes)
                    .for_each(|entry| visit(Crel::from_rela(entry, endian, false))),
                (true, false) => {
                    entries::<Rel64<_>>(bytes)
                        .for_each(|entry| visit(Crel::from_rel(entry, endian)));
                }
                (false, false) => {
                    entries::<Rel32<_>>(bytes)
                        .for_each(|entry| visit(Crel::from_rel(entry, endian)));
                }
            },
        )
    }
}
