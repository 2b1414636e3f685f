//! The header and the index of Go's table of functions.

use std::io;

use bytes::Bytes;
use object::{Endian, Endianness};

use super::module::{Module, damaged};
use crate::{Elf, limits};

/// The first release with each layout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// This layout holds addresses, which need relocating. The later ones hold offsets.
    Go1_16,
    Go1_18,
    Go1_20,
}

/// The functions of a Go program or library. All addresses are link-time addresses.
pub struct GoTable {
    /// The bytes from `module.header` to `module.end`.
    bytes: Bytes,
    pub(super) module: Module,
    pub(super) layout: Layout,
    endian: Endianness,
    pub(super) address_size: u64,
    /// The unit of distances in code.
    pub(super) instruction_size: u64,
    /// Where each function starts, in ascending order, and where the last one ends.
    pub(super) starts: Vec<u64>,
}

impl GoTable {
    /// The name of the table's section, for messages.
    pub const SECTION: &str = ".gopclntab";

    /// `None` if `elf` has no code from Go 1.16 or later, which takes no reading to find out for
    /// other languages. It is an error if the table is damaged.
    pub fn read(elf: &Elf) -> io::Result<Option<Self>> {
        let Some(module) = Module::find(elf)? else {
            return Ok(None);
        };
        let size = module.end.checked_sub(module.header).ok_or_else(damaged)?;
        let head = elf.stored(module.header, 8, limits::GO_TABLE)?;
        let layout = match elf.number(&head, 0, 4) {
            Some(0xffff_fffa) => Layout::Go1_16,
            Some(0xffff_fff0) => Layout::Go1_18,
            Some(0xffff_fff1) => Layout::Go1_20,
            _ => return Err(io::Error::other("it is damaged, or from an unknown Go")),
        };
        if !matches!(head[6], 1 | 2 | 4) || head[7] != elf.address_size() {
            return Err(damaged());
        }
        let mut table = Self {
            bytes: match layout {
                Layout::Go1_16 => elf.loaded(module.header, size, limits::GO_TABLE)?,
                _ => elf.stored(module.header, size, limits::GO_TABLE)?,
            },
            module,
            layout,
            endian: elf.headers.endian,
            address_size: elf.address_size().into(),
            instruction_size: head[6].into(),
            starts: Vec::new(),
        };
        table.starts = table.read_starts().ok_or_else(damaged)?;
        Ok(Some(table))
    }

    /// The string table of the functions' names.
    pub fn names(&self) -> &[u8] {
        let names = self.bytes_from(self.module.names);
        let size = self.module.units - self.module.names;
        names.get(..size as usize).unwrap_or_default()
    }

    fn read_starts(&self) -> Option<Vec<u64>> {
        let count = self.number(self.module.header.checked_add(8)?, self.address_size)?;
        let count = Some(count).filter(|&count| count <= limits::SYMBOLS)?;
        let starts = (0..=count).map(|index| self.code_address(self.index_field(2 * index)?));
        let starts: Vec<_> = starts.collect::<Option<_>>()?;
        starts.is_sorted().then_some(starts)
    }

    /// The index holds two fields for each function: its start, and the offset of its entry.
    pub(super) fn index_field(&self, position: u64) -> Option<u64> {
        let size = self.start_size();
        self.number(self.module.functions.checked_add(position * size)?, size)
    }

    pub(super) fn start_size(&self) -> u64 {
        match self.layout {
            Layout::Go1_16 => self.address_size,
            _ => 4,
        }
    }

    fn code_address(&self, start: u64) -> Option<u64> {
        if self.layout == Layout::Go1_16 {
            return Some(start);
        }
        let text = &self.module.text;
        let section = text[..text.partition_point(|section| section.start <= start)].last()?;
        let distance = start.checked_sub(section.start)?;
        section.address.checked_add(distance)
    }

    /// The rest of the table from `address` on, which is empty if that lies outside it.
    pub(super) fn bytes_from(&self, address: u64) -> &[u8] {
        let offset = usize::try_from(address.wrapping_sub(self.module.header));
        let rest = offset.ok().and_then(|offset| self.bytes.get(offset..));
        rest.unwrap_or_default()
    }

    /// The number of 4 or 8 bytes at `address`.
    pub(super) fn number(&self, address: u64, size: u64) -> Option<u64> {
        let bytes = self.bytes_from(address);
        Some(match size {
            4 => self.endian.read_u32(*bytes.first_chunk()?).into(),
            _ => self.endian.read_u64(*bytes.first_chunk()?),
        })
    }
}
