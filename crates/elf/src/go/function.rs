//! What Go's table says about one function: its name, frames, lines and inlined calls.

use std::ops::Range;

use super::table::{GoTable, Layout};
use super::values::value_at;
use crate::{Elf, limits, string_at};

// The fields of an entry after the function's start, in units of 4 bytes.
const NAME: u64 = 0;
const FRAME_SIZES: u64 = 3;
const FILES: u64 = 4;
const LINES: u64 = 5;
const TABLE_COUNT: u64 = 6;
const UNIT: u64 = 7;
const FIRST_LINE: u64 = 8;

// The bytes of an entry's last field.
const FLAGS: usize = 1;
const DATA_COUNT: usize = 3;
const IS_TOP: u8 = 1;
const SWITCHES_STACK: u8 = 2;

// The entry is followed by its further tables, and then by its further data.
const INLINED_CALL_TABLE: u64 = 2;
const INLINED_CALL_DATA: u64 = 3;
const MAX_INLINE_DEPTH: usize = 256;

/// Go 1.16 has no flags. These are the functions that get them from Go 1.17 on.
const TOPS: [&str; 3] = ["goexit", "mstart", "rt0_go"];
const STACK_SWITCHERS: [&str; 7] = [
    "asmcgocall",
    "cgocallback",
    "clone",
    "gogo",
    "mcall",
    "morestack",
    "systemstack",
];

/// One function of a [`GoTable`]. All addresses are link-time addresses.
#[derive(Clone, Copy)]
pub struct GoFunction<'a> {
    table: &'a GoTable,
    /// The address of the fields of the function's entry.
    fields: u64,
    pub start: u64,
    /// The end of the padding before the next function.
    pub end: u64,
    /// An offset into [`GoTable::names`].
    pub name_offset: u32,
}

/// A call that Go's compiler has replaced by the code of its callee.
pub struct GoInlinedCall<'a> {
    /// The callee's name.
    pub name: &'a [u8],
    /// The line at which the callee's definition starts, or 0 before Go 1.20.
    pub first_line: u32,
    /// An address that has the line of the call.
    pub caller: u64,
}

impl GoTable {
    /// The functions in ascending order, without those whose entries are damaged.
    pub fn functions(&self) -> impl Iterator<Item = GoFunction<'_>> {
        (0..self.starts.len()).filter_map(|index| self.function(index))
    }

    pub fn function_at(&self, address: u64) -> Option<GoFunction<'_>> {
        let following = self.starts.partition_point(|&start| start <= address);
        let function = self.function(following.checked_sub(1)?)?;
        (address < function.end).then_some(function)
    }

    fn function(&self, index: usize) -> Option<GoFunction<'_>> {
        let (start, next) = (*self.starts.get(index)?, *self.starts.get(index + 1)?);
        let offset = self.index_field(2 * index as u64 + 1)?;
        let entry = self.module.functions.checked_add(offset)?;
        // The entry repeats the start, so damage to either cannot pass for another function.
        if self.number(entry, self.start_size())? != self.index_field(2 * index as u64)? {
            return None;
        }
        let text = &self.module.text;
        let section = text[..text.partition_point(|section| section.address <= start)].last()?;
        let size = section.end.checked_sub(section.start)?;
        let end = next.min(section.address.checked_add(size)?);
        GoFunction::new(self, start..end, entry.checked_add(self.start_size())?)
    }
}

impl<'a> GoFunction<'a> {
    fn new(table: &'a GoTable, code: Range<u64>, fields: u64) -> Option<Self> {
        let mut function = Self {
            table,
            fields,
            start: code.start,
            end: code.end,
            name_offset: 0,
        };
        function.name_offset = function.field(NAME)?;
        let is_sound = !code.is_empty() && is_name(table.names(), function.name_offset);
        is_sound.then_some(function)
    }

    pub fn name(&self) -> &'a [u8] {
        string_at(self.table.names(), self.name_offset)
    }

    /// How far the stack pointer at `address` is below where it was at the function's start.
    ///
    /// On x86 the return address is that far above the stack pointer. Elsewhere it is where the
    /// stack pointer points, or still in the link register if the size is 0.
    pub fn frame_size(&self, address: u64) -> Option<u32> {
        self.value(self.field(FRAME_SIZES)?, address)
    }

    /// Whether the function is the outermost frame of a goroutine or a thread, and so has no caller.
    pub fn is_top_of_stack(&self) -> bool {
        self.has_flag(IS_TOP, &TOPS)
    }

    /// Whether the function sets the stack pointer in a way that [`Self::frame_size`] does not
    /// follow, as when it moves between a goroutine's stack and the thread's.
    pub fn switches_stack(&self) -> bool {
        self.has_flag(SWITCHES_STACK, &STACK_SWITCHERS)
    }

    /// The file and line at `address`. In inlined code they are those of the innermost function.
    pub fn line(&self, address: u64) -> Option<(&'a [u8], u32)> {
        let (table, module) = (self.table, &self.table.module);
        let file = self.value(self.field(FILES)?, address)?;
        let slot = u64::from(self.field(UNIT)?) + u64::from(file);
        let offset = table.number(module.units.checked_add(4 * slot)?, 4)? as u32;
        let files = table.bytes_from(module.files);
        let files = files.get(..(module.values - module.files) as usize)?;
        let line = self.value(self.field(LINES)?, address)?;
        is_name(files, offset).then(|| (string_at(files, offset), line))
    }

    /// The line at which the function's definition starts, or 0 before Go 1.20.
    pub fn first_line(&self) -> u32 {
        let is_listed = self.table.layout == Layout::Go1_20;
        self.field(FIRST_LINE).filter(|_| is_listed).unwrap_or(0)
    }

    /// The calls that are inlined at `address`, innermost first. They are listed outside the table,
    /// so `elf` must be the file that it was read from.
    pub fn inlined(&self, elf: &Elf, mut address: u64) -> Vec<GoInlinedCall<'a>> {
        // The size of a call, and where in it are the callee's name, the caller's instruction and
        // the callee's first line.
        let (size, name, caller, first_line) = match self.table.layout {
            Layout::Go1_16 | Layout::Go1_18 => (20, 12, 16, None),
            Layout::Go1_20 => (16, 4, 8, Some(12)),
        };
        let names = self.table.names();
        let calls = std::iter::from_fn(|| {
            let index = self.value(self.further_table(INLINED_CALL_TABLE)?, address)?;
            let calls = self.further_data(INLINED_CALL_DATA)?;
            let call = calls.checked_add(u64::from(index) * size)?;
            let call = elf.stored(call, size, limits::GO_TABLE).ok()?;
            address = self.start.checked_add(elf.number(&call, caller, 4)?)?;
            let name = elf.number(&call, name, 4)? as u32;
            let first_line = first_line.and_then(|at| elf.number(&call, at, 4));
            is_name(names, name).then(|| GoInlinedCall {
                name: string_at(names, name),
                first_line: first_line.unwrap_or(0) as u32,
                caller: address,
            })
        });
        calls.take(MAX_INLINE_DEPTH).collect()
    }

    fn has_flag(&self, flag: u8, in_go_1_16: &[&str]) -> bool {
        let is_listed = |name: &[u8]| in_go_1_16.iter().any(|listed| listed.as_bytes() == name);
        self.last_field_byte(FLAGS).unwrap_or(0) & flag != 0
            || self.table.layout == Layout::Go1_16
                && self.name().strip_prefix(b"runtime.").is_some_and(is_listed)
    }

    /// The value at `address` in the table at offset `steps`. An offset of 0 stands for no table.
    fn value(&self, steps: u32, address: u64) -> Option<u32> {
        if steps == 0 || !(self.start..self.end).contains(&address) {
            return None;
        }
        let table = self.table;
        let steps = table.bytes_from(table.module.values.checked_add(steps.into())?);
        value_at(steps, table.instruction_size, address - self.start)
    }

    fn field(&self, index: u64) -> Option<u32> {
        Some(self.table.number(self.field_address(index)?, 4)? as u32)
    }

    fn field_address(&self, index: u64) -> Option<u64> {
        self.fields.checked_add(4 * index)
    }

    /// Go 1.20 added the function's first line to the fields.
    fn field_count(&self) -> u64 {
        match self.table.layout {
            Layout::Go1_16 | Layout::Go1_18 => 9,
            Layout::Go1_20 => 10,
        }
    }

    fn last_field_byte(&self, index: usize) -> Option<u8> {
        let field = self.field_address(self.field_count() - 1)?;
        self.table.bytes_from(field).get(index).copied()
    }

    fn further_table(&self, index: u64) -> Option<u32> {
        (index < self.field(TABLE_COUNT)?.into()).then(|| self.field(self.field_count() + index))?
    }

    fn further_data(&self, index: u64) -> Option<u64> {
        if index >= self.last_field_byte(DATA_COUNT)?.into() {
            return None;
        }
        let table = self.table;
        let first = self.field_count() + u64::from(self.field(TABLE_COUNT)?);
        if table.layout == Layout::Go1_16 {
            let size = table.address_size;
            let pointers = self.field_address(first)?.checked_next_multiple_of(size)?;
            let pointer = table.number(pointers.checked_add(index * size)?, size);
            return pointer.filter(|&pointer| pointer != 0);
        }
        let offset = self.field(first + index).filter(|&at| at != u32::MAX)?;
        table.module.function_data.checked_add(offset.into())
    }
}

/// Whether a string starts at `offset` and is not empty. A damaged offset would give the tail of
/// another name.
fn is_name(strings: &[u8], offset: u32) -> bool {
    let (before, name) = strings
        .split_at_checked(offset as usize)
        .unwrap_or_default();
    matches!(before, [] | [.., 0]) && matches!(name, [1..=u8::MAX, ..])
}
