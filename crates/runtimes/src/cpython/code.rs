//! Code objects: their names, files and lines.
//!
//! A code object can be freed, and its address and those of its strings be used again. So what was
//! read of one is believed only as long as its name, its file and its lines are the same bytes.

use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use profile::{Identity, Language, SourceFrame, SourceFunction};

use super::layout::{Layout, Version};
use super::lines::line_at;
use crate::{HashMap, Memory, Unreadable};

// These are the same in every version.
const TYPE: u64 = 8;
const LENGTH: u64 = 16;
const TYPE_NAME: u64 = 24;
const STRING_STATE: u64 = 32;

const MAX_STRING_LEN: u64 = 4096;
/// When the known code objects take more memory than this, they are forgotten.
const MAX_KNOWN_BYTES: usize = 4 << 20;

/// A code object as it lies in memory. Comparing that takes no decoding and no allocation.
#[derive(Clone, Debug, Default)]
struct RawCode {
    first_line: u32,
    name: RawText,
    file: RawText,
    line_table: Vec<u8>,
    /// Where the object and these three parts are.
    places: [Range<u64>; 4],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct RawText {
    /// The bytes of a character, or 0 if the text needs no decoding.
    width: u8,
    bytes: Vec<u8>,
}

#[derive(Debug)]
pub(super) struct Code {
    function: Arc<SourceFunction>,
    raw: RawCode,
    /// The number of the last stack for which the code object was checked.
    checked: u64,
}

impl Code {
    /// Whether it is the code of the hidden frame between a class's call and its `__init__`.
    pub fn is_shim(&self) -> bool {
        self.function.first_line == 0 && self.function.file.as_os_str() == "__init__"
    }

    /// `position` is in bytes of bytecode, and `None` before the first instruction.
    pub fn frame(&self, version: Version, position: Option<u64>) -> SourceFrame {
        let first = self.function.first_line;
        let line = position.map_or(Some(first), |position| {
            line_at(version, &self.raw.line_table, first, position)
        });
        SourceFrame {
            function: self.function.clone(),
            line: line.unwrap_or(0),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Codes {
    by_address: HashMap<u64, Code>,
    bytes: usize,
    code_type: Option<u64>,
    stack_number: u64,
    /// The code object that was read last.
    scratch: RawCode,
}

impl Codes {
    /// Says that the process has run since the last read.
    pub fn begin_stack(&mut self) {
        self.stack_number += 1;
        if self.bytes > MAX_KNOWN_BYTES {
            (self.by_address, self.bytes) = Default::default();
        }
    }

    /// What was read of the code object at `address` the last time.
    pub fn places_of(&self, address: u64) -> &[Range<u64>] {
        (self.by_address.get(&address)).map_or(&[], |code| &code.raw.places)
    }

    pub fn at(
        &mut self,
        memory: &dyn Memory,
        layout: &Layout,
        address: u64,
    ) -> Result<&Code, Unreadable> {
        let known = self.by_address.get(&address);
        if known.is_none_or(|code| code.checked != self.stack_number) {
            self.read(memory, layout, address)?;
        }
        self.by_address.get(&address).ok_or(Unreadable)
    }

    fn read(
        &mut self,
        memory: &dyn Memory,
        layout: &Layout,
        address: u64,
    ) -> Result<(), Unreadable> {
        let kind = memory.u64(address, TYPE)?;
        if self.code_type != Some(kind)
            && memory.array(memory.u64(kind, TYPE_NAME)?, 0)? != *b"code\0"
        {
            return Err(Unreadable);
        }
        self.code_type = Some(kind);
        let (raw, checked) = (&mut self.scratch, self.stack_number);
        raw.read(memory, layout, address)?;
        match self.by_address.get_mut(&address) {
            Some(known) if known.raw.says_the_same_as(raw) => {
                (known.checked, known.raw.places) = (checked, raw.places.clone());
            }
            _ => {
                self.bytes += size_of::<(Code, SourceFunction)>() + raw.line_table.len();
                self.bytes += 2 * (raw.name.bytes.len() + raw.file.bytes.len());
                if self.bytes > 2 * MAX_KNOWN_BYTES {
                    return Err(Unreadable);
                }
                let code = Code {
                    function: Arc::new(raw.function()),
                    raw: raw.clone(),
                    checked,
                };
                self.by_address.insert(address, code);
            }
        }
        Ok(())
    }
}

impl RawCode {
    fn read(&mut self, memory: &dyn Memory, layout: &Layout, code: u64) -> Result<(), Unreadable> {
        self.first_line = memory.u32(code, layout.first_line)?;
        let table = memory.u64(code, layout.lines)?;
        let len = memory.u64(table, LENGTH)?;
        memory.refill(&mut self.line_table, table, layout.bytes, len)?;
        self.places = [
            code..code.saturating_add(layout.lines + 8),
            table..table.saturating_add(layout.bytes + len),
            (self.name).read(memory, layout, memory.u64(code, layout.name)?)?,
            (self.file).read(memory, layout, memory.u64(code, layout.file)?)?,
        ];
        Ok(())
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        self.first_line == other.first_line
            && self.name == other.name
            && self.file == other.file
            && self.line_table == other.line_table
    }

    fn function(&self) -> SourceFunction {
        SourceFunction {
            language: Language::Python,
            file: OsString::from_vec(self.file.decode()).into(),
            identity: Identity::Unavailable,
            name: String::from_utf8_lossy(&self.name.decode()).into_owned(),
            first_line: self.first_line,
        }
    }
}

impl RawText {
    /// Returns about where the object `string` lies.
    fn read(
        &mut self,
        memory: &dyn Memory,
        layout: &Layout,
        string: u64,
    ) -> Result<Range<u64>, Unreadable> {
        let len = memory.u64(string, LENGTH)?;
        if len > MAX_STRING_LEN {
            return Err(Unreadable);
        }
        let (start, width) = characters(memory, layout, string)?;
        let size = len * u64::from(width.max(1));
        memory.refill(&mut self.bytes, start, 0, size)?;
        self.width = width;
        Ok(string..string.saturating_add(layout.unicode.max(layout.bytes) + size))
    }

    /// The text as UTF-8, but with the bytes of a path that was not UTF-8 as they were.
    fn decode(&self) -> Vec<u8> {
        if self.width == 0 {
            return self.bytes.clone();
        }
        let mut text = Vec::new();
        for unit in self.bytes.chunks(self.width.into()) {
            let number = match *unit {
                [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]),
                [a, b] => u16::from_ne_bytes([a, b]).into(),
                _ => unit[0].into(),
            };
            match char::from_u32(number) {
                Some(character) => text.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                // Python holds such a byte as the low half of a surrogate.
                None => text.push(number as u8),
            }
        }
        text
    }
}

/// The address of a string's characters, and their [width](RawText::width).
fn characters(memory: &dyn Memory, layout: &Layout, string: u64) -> Result<(u64, u8), Unreadable> {
    if layout.version < Version(3, 0) {
        return Ok((string.wrapping_add(layout.bytes), 0));
    }
    // C's bit fields begin at the other end of the byte on a big-endian machine.
    let state = memory.u8(string, STRING_STATE)?;
    let (width, is_compact, is_ascii) = match cfg!(target_endian = "little") {
        true => (state >> 2 & 7, state & 0x20 != 0, state & 0x40 != 0),
        false => (state >> 3 & 7, state & 0x04 != 0, state & 0x02 != 0),
    };
    match (is_compact, is_ascii, width) {
        (true, true, _) => Ok((string.wrapping_add(layout.ascii), 0)),
        (true, false, 1 | 2 | 4) => Ok((string.wrapping_add(layout.unicode), width)),
        // The characters of an instance of a subclass are elsewhere, and a pointer stands in their place.
        (false, _, 1 | 2 | 4) => Ok((memory.u64(string, layout.unicode)?, width)),
        _ => Err(Unreadable),
    }
}
