//! The jitdump format, which V8, CPython, .NET and LLVM write for perf.

use std::io;

use gimli::Reader;
use object::elf;

use super::record::{
    CodeLoad, InstructionSet, JitRecord, LineEntry, RecordBytes, Timestamp, bytes, damaged,
};

pub const MAGIC: u32 = 0x4A69_5444;

const HEADER_LEN: usize = 40;
/// The flag for times that are read from a counter of the processor.
const ARCH_TIMESTAMP: u64 = 1;
const LINES: u32 = 2;
/// What V8 puts in the header's padding.
const V8_MARK: u32 = 0xDEAD_BEEF;

#[derive(Clone, Copy, Debug)]
pub struct JitdumpHeader {
    pub len: u32,
    pub machine: InstructionSet,
    is_monotonic: bool,
    is_v8: bool,
    /// V8 and LLVM add the size of an ELF header to the addresses of lines, to suit `perf inject`.
    line_address_excess: u64,
}

impl JitdumpHeader {
    /// `None` if `head` is not all there yet.
    pub fn parse(head: &[u8]) -> io::Result<Option<Self>> {
        let Some(head) = head.get(..HEADER_LEN) else {
            return Ok(None);
        };
        let word = |at: usize| bytes(&head[at..]).read_u32().unwrap_or_default();
        let (version, len, number, padding) = (word(4), word(8), word(12), word(16));
        let flags = bytes(&head[32..]).read_u64().unwrap_or_default();
        // Editions of the specification differ in this number, but not in the layout.
        if !(1..=2).contains(&version) {
            return Err(damaged(format!("its version, {version}, is unknown")));
        }
        let number = elf::Machine(number as u16);
        let is_64 = ![elf::EM_386, elf::EM_ARM, elf::EM_PPC].contains(&number);
        let is_v8 = padding == V8_MARK;
        Ok(Some(Self {
            len,
            machine: InstructionSet { number, is_64 },
            is_monotonic: flags & ARCH_TIMESTAMP == 0,
            is_v8,
            line_address_excess: if is_v8 && !is_64 { 0x34 } else { 0x40 },
        }))
    }

    /// LLVM leaves no mark, but has a line for the first byte of every function. So the first
    /// record whose lines begin anywhere else shows that the addresses are true ones.
    pub fn learn_from(&mut self, mut record: RecordBytes<'_>) -> gimli::Result<()> {
        if record.read_u32()? == LINES && !self.is_v8 {
            record.skip(12)?;
            let (code, count, first) = (record.read_u64()?, record.read_u64()?, record.read_u64()?);
            if count > 0 && first.wrapping_sub(code) != self.line_address_excess {
                self.line_address_excess = 0;
            }
        }
        Ok(())
    }

    pub fn parse_record<'a>(
        &self,
        mut record: RecordBytes<'a>,
    ) -> gimli::Result<(Timestamp, JitRecord<'a>)> {
        let (kind, _len, time) = (record.read_u32()?, record.read_u32()?, record.read_u64()?);
        let stamp = if self.is_monotonic {
            Timestamp::Monotonic(time)
        } else {
            Timestamp::Unknown
        };
        // A load and a move begin with the pid, the tid and an address that repeats a later one.
        const UNUSED: usize = 16;
        let record = match kind {
            0 => {
                record.skip(UNUSED)?;
                JitRecord::Load(parse_load(record)?)
            }
            1 => {
                record.skip(UNUSED)?;
                let (from, to) = (record.read_u64()?, record.read_u64()?);
                JitRecord::Move { from, to }
            }
            LINES => JitRecord::LinesOfNext {
                key: record.read_u64()?,
            },
            _ => JitRecord::Other,
        };
        Ok((stamp, record))
    }

    pub fn parse_lines<'a>(
        &self,
        mut record: RecordBytes<'a>,
    ) -> gimli::Result<Vec<LineEntry<'a>>> {
        const SAME_FILE: &[u8] = b"\xff";
        record.skip(24)?;
        let count = record.read_u64()?;
        let mut file: &[u8] = b"";
        let entry = |_| {
            let address = record.read_u64()?.wrapping_sub(self.line_address_excess);
            let (line, _column) = (record.read_u32()?, record.read_u32()?);
            match record.read_null_terminated_slice()?.slice() {
                SAME_FILE => {}
                name => file = name,
            }
            Ok(LineEntry {
                address,
                line,
                file,
            })
        };
        let entries = (0..count).map(entry).collect::<gimli::Result<_>>()?;
        // node 20 writes file names from freed memory, whose stray NULs put the entries out of step.
        let is_in_step = record.iter().all(|&padding| padding == 0);
        Ok(if is_in_step { entries } else { Vec::new() })
    }
}

fn parse_load(mut body: RecordBytes<'_>) -> gimli::Result<CodeLoad<'_>> {
    let (address, size, _index) = (body.read_u64()?, body.read_u64()?, body.read_u64()?);
    let name = body.read_null_terminated_slice()?.slice();
    let size = u32::try_from(size).map_err(|_| gimli::Error::AddressOverflow)?;
    Ok(CodeLoad {
        address,
        size,
        name,
        code: body.slice().get(..size as usize),
        key: address,
    })
}
