//! Code objects: their names, files and lines.
//!
//! A code object can be freed, and its address and those of its strings be used again. So what was
//! read of one is believed only as long as its name, its file and its lines are the same bytes.

use std::ffi::OsString;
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

#[derive(Debug)]
pub(super) struct Code {
    function: Arc<SourceFunction>,
    line_table: Vec<u8>,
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
            line_at(version, &self.line_table, first, position)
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
}

impl Codes {
    /// Says that the process has run since the last read.
    pub fn begin_stack(&mut self) {
        self.stack_number += 1;
        if self.bytes > MAX_KNOWN_BYTES {
            (self.by_address, self.bytes) = Default::default();
        }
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
        let text = |field| text(memory, layout, memory.u64(address, field)?);
        let function = SourceFunction {
            language: Language::Python,
            file: OsString::from_vec(text(layout.file)?).into(),
            identity: Identity::Unavailable,
            name: String::from_utf8_lossy(&text(layout.name)?).into_owned(),
            first_line: memory.u32(address, layout.first_line)?,
        };
        let table = memory.u64(address, layout.lines)?;
        let line_table = memory.bytes(table, layout.bytes, memory.u64(table, LENGTH)?)?;
        let checked = self.stack_number;
        match self.by_address.get_mut(&address) {
            Some(known) if *known.function == function && known.line_table == line_table => {
                known.checked = checked;
            }
            _ => {
                self.bytes += size_of::<(Code, SourceFunction)>() + line_table.len();
                self.bytes += function.name.len() + function.file.as_os_str().len();
                if self.bytes > 2 * MAX_KNOWN_BYTES {
                    return Err(Unreadable);
                }
                let function = Arc::new(function);
                let code = Code {
                    function,
                    line_table,
                    checked,
                };
                self.by_address.insert(address, code);
            }
        }
        Ok(())
    }
}

/// A string as UTF-8, but with the bytes of a path that was not UTF-8 as they were.
fn text(memory: &dyn Memory, layout: &Layout, string: u64) -> Result<Vec<u8>, Unreadable> {
    let len = memory.u64(string, LENGTH)?;
    if len > MAX_STRING_LEN {
        return Err(Unreadable);
    }
    if layout.version < Version(3, 0) {
        return memory.bytes(string, layout.bytes, len);
    }
    // C's bit fields begin at the other end of the byte on a big-endian machine.
    let state = memory.u8(string, STRING_STATE)?;
    let (width, is_compact, is_ascii) = match cfg!(target_endian = "little") {
        true => (state >> 2 & 7, state & 0x20 != 0, state & 0x40 != 0),
        false => (state >> 3 & 7, state & 0x04 != 0, state & 0x02 != 0),
    };
    // The characters of an instance of a subclass are elsewhere, and a pointer stands in their place.
    let start = match (is_compact, is_ascii) {
        (true, true) => return memory.bytes(string, layout.ascii, len),
        (true, false) => string.wrapping_add(layout.unicode),
        (false, _) => memory.u64(string, layout.unicode)?,
    };
    if !matches!(width, 1 | 2 | 4) {
        return Err(Unreadable);
    }
    let mut text = Vec::new();
    for unit in memory
        .bytes(start, 0, len * u64::from(width))?
        .chunks(width.into())
    {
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
    Ok(text)
}
