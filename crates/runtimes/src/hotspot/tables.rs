//! The vmStructs: HotSpot's own lists of its types and their fields.

use foldhash::HashMap;

use super::{Library, Unsupported};
use crate::{Memory, Unreadable};

/// Real tables have about 900 entries.
const MOST_ENTRIES: u64 = 8192;
const LONGEST_ENTRY: u64 = 256;
const LONGEST_TEXT: u64 = 256;
/// No page is smaller, so a read within such a block is mapped wholly or not at all.
const PAGE: u64 = 4096;

/// A number or a pointer in one of HotSpot's structures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    /// A static field has its address here, and is read from the base 0.
    pub offset: u64,
    pub size: u64,
}

impl Field {
    pub const fn pointer(offset: u64) -> Self {
        Self { offset, size: 8 }
    }

    /// The field's value, without a sign, in a copy of the structure.
    pub fn of(self, structure: &[u8]) -> Result<u64, Unreadable> {
        let rest = usize::try_from(self.offset).map(|at| structure.get(at..));
        let rest = rest.ok().flatten().unwrap_or_default();
        let value = match self.size {
            1 => rest.first().map(|&byte| byte.into()),
            2 => rest.first_chunk().map(|&b| u16::from_ne_bytes(b).into()),
            4 => rest.first_chunk().map(|&b| u32::from_ne_bytes(b).into()),
            8 => rest.first_chunk().map(|&b| u64::from_ne_bytes(b)),
            _ => None,
        };
        value.ok_or(Unreadable)
    }

    /// The field's value in the structure at `base`.
    pub fn read(self, memory: &dyn Memory, base: u64) -> Result<u64, Unreadable> {
        let mut bytes = [0; 8];
        let bytes = bytes.get_mut(..self.size as usize).ok_or(Unreadable)?;
        memory.read(base.wrapping_add(self.offset), bytes)?;
        Self { offset: 0, ..self }.of(bytes)
    }
}

/// The C string at `address`, cut at 256 bytes.
pub(super) fn text(memory: &dyn Memory, address: u64) -> Result<String, Unreadable> {
    let mut bytes = memory.bytes(address, 0, LONGEST_TEXT.min(PAGE - address % PAGE))?;
    let len = bytes.len() as u64;
    if len < LONGEST_TEXT && !bytes.contains(&0) {
        bytes.extend(memory.bytes(address, len, LONGEST_TEXT - len)?);
    }
    Ok(String::from_utf8_lossy(elf::string_at(&bytes, 0)).into_owned())
}

pub(super) struct Tables {
    /// By `TYPE::FIELD`.
    fields: HashMap<String, Field>,
    sizes: HashMap<String, u64>,
}

impl Tables {
    pub fn read(memory: &dyn Memory, library: &Library) -> Result<Self, Unsupported> {
        let export = |name: &str| {
            let address = library.exports.get(name).ok_or(Unsupported::NotHotSpot)?;
            Ok::<_, Unsupported>(memory.u64(*address, 0)?)
        };
        let column = |name: &str| export(&format!("{name}Offset")).map(Field::pointer);
        // Each table ends with an entry that names no type.
        let entries = |table: &str| {
            let first = export(&format!("{table}s"))?;
            let stride = export(&format!("{table}EntryArrayStride"))?.min(LONGEST_ENTRY);
            let type_name = column(&format!("{table}EntryTypeName"))?;
            let mut entries = Vec::new();
            for index in 0..MOST_ENTRIES {
                let entry = memory.bytes(first, index * stride, stride)?;
                match type_name.of(&entry)? {
                    0 => break,
                    name => entries.push((text(memory, name)?, entry)),
                }
            }
            Ok::<_, Unsupported>(entries)
        };

        let size = column("TypeEntrySize")?;
        let mut sizes = HashMap::default();
        for (name, entry) in entries("Type")? {
            sizes.insert(name, size.of(&entry)?);
        }

        let (name, kind) = (
            column("StructEntryFieldName")?,
            column("StructEntryTypeString")?,
        );
        let (offset, address) = (column("StructEntryOffset")?, column("StructEntryAddress")?);
        let is_static = Field {
            size: 4,
            ..column("StructEntryIsStatic")?
        };
        let mut fields = HashMap::default();
        for (holder, entry) in entries("Struct")? {
            let kind = match kind.of(&entry)? {
                0 => String::new(),
                kind => text(memory, kind)?,
            };
            let column = match is_static.of(&entry)? {
                0 => offset,
                _ => address,
            };
            let field = Field {
                offset: column.of(&entry)?,
                // Most pointers' types are not listed.
                size: sizes.get(&kind).copied().unwrap_or(8),
            };
            let name = text(memory, name.of(&entry)?)?;
            fields.insert(format!("{holder}::{name}"), field);
        }
        Ok(Self { fields, sizes })
    }

    /// The field that is called `names`. Where it has moved between versions, those are separated
    /// by `|`.
    pub fn field(&self, names: &'static str) -> Result<Field, Unsupported> {
        look_up(&self.fields, names)
    }

    pub fn size(&self, names: &'static str) -> Result<u64, Unsupported> {
        look_up(&self.sizes, names)
    }
}

fn look_up<T: Copy>(table: &HashMap<String, T>, names: &'static str) -> Result<T, Unsupported> {
    let found = names.split('|').find_map(|name| table.get(name));
    found.copied().ok_or(Unsupported::Missing(names))
}
