//! The dumps that libopagent writes; docs/internals/file-layouts.md has the layout.
//!
//! Version 1 is OProfile's. Version 2 is ours, and differs only in its times.

use std::io;

use gimli::Reader;

use super::record::{CodeLoad, JitRecord, LineEntry, RecordBytes, Timestamp, bytes, damaged};

pub const MAGIC: u32 = 0x4F74_496A;

#[derive(Clone, Copy, Debug)]
pub struct AgentDumpHeader {
    pub len: u32,
    pub is_64: bool,
    pub has_whole_seconds: bool,
}

impl AgentDumpHeader {
    /// `None` if `head` is not all there yet.
    pub fn parse(head: &[u8]) -> io::Result<Option<Self>> {
        // The name of the target, such as `elf32-i386`, is at 32, or at 28 on i386.
        let Some(target) = head.get(28..37) else {
            return Ok(None);
        };
        let mut fields = bytes(&head[4..]);
        let mut field = || fields.read_u32().unwrap_or_default();
        let (version, len) = (field(), field());
        if !(1..=2).contains(&version) {
            return Err(damaged(format!("its version, {version}, is unknown")));
        }
        Ok(Some(Self {
            len,
            is_64: !target.starts_with(b"elf32") && !target.ends_with(b"elf32"),
            has_whole_seconds: version == 1,
        }))
    }

    pub fn parse_record<'a>(
        &self,
        mut record: RecordBytes<'a>,
    ) -> gimli::Result<(Timestamp, JitRecord<'a>)> {
        let (kind, _len, time) = (record.read_u32()?, record.read_u32()?, record.read_u64()?);
        let stamp = if self.has_whole_seconds {
            Timestamp::SecondsSince1970(time)
        } else {
            Timestamp::Monotonic(time)
        };
        let record = match kind {
            0 => JitRecord::Load(parse_load(record)?),
            1 => JitRecord::Unload {
                address: record.read_u64()?,
            },
            3 => JitRecord::LinesOfLast {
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
        record.skip(24)?;
        let count = record.read_u32()?;
        record.skip(4)?;
        let entry = |_| {
            Ok(LineEntry {
                address: record.read_address(if self.is_64 { 8 } else { 4 })?,
                line: record.read_u32()?,
                file: record.read_null_terminated_slice()?.slice(),
            })
        };
        (0..count).map(entry).collect()
    }
}

fn parse_load(mut body: RecordBytes<'_>) -> gimli::Result<CodeLoad<'_>> {
    let (address, code_pointer, size) = (body.read_u64()?, body.read_u64()?, body.read_u32()?);
    body.skip(4)?;
    let name = body.read_null_terminated_slice()?.slice();
    let code = match code_pointer {
        0 => None,
        _ => Some(body.split(size as usize)?.slice()),
    };
    Ok(CodeLoad {
        address,
        size,
        name,
        code,
        key: code_pointer,
    })
}
