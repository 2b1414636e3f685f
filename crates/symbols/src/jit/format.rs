//! Tells the three formats of JIT file apart, and hands each record to the parser of its format.

use std::io::{self, BufRead, Read};

use super::agent_dump::{self, AgentDumpHeader};
use super::jitdump::{self, JitdumpHeader};
use super::perf_map;
use super::record::{InstructionSet, JitRecord, LineEntry, Timestamp, bytes, damaged};

/// A record holds one function's code, which no compiler lets grow this large.
const MAX_RECORD_LEN: usize = 64 << 20;
const MAX_MAP_LINE_LEN: usize = profile::MAX_NAME_LEN;

#[derive(Clone, Copy, Debug)]
pub enum JitFormat {
    AgentDump(AgentDumpHeader),
    Jitdump(JitdumpHeader),
    PerfMap,
}

impl JitFormat {
    /// How much of a file [`detect`](Self::detect) looks at.
    pub const HEAD_LEN: usize = 64;

    /// The format of the file that begins with `head`, and where its first record is. `None` if
    /// too little has been written to tell.
    pub fn detect(head: &[u8]) -> io::Result<Option<(Self, u64)>> {
        let Some(magic) = head.first_chunk().copied().map(u32::from_ne_bytes) else {
            return Ok(None);
        };
        Ok(match magic {
            agent_dump::MAGIC => {
                AgentDumpHeader::parse(head)?.map(|h| (Self::AgentDump(h), h.len.into()))
            }
            jitdump::MAGIC => JitdumpHeader::parse(head)?.map(|h| (Self::Jitdump(h), h.len.into())),
            _ => Some((Self::PerfMap, 0)),
        })
    }

    pub fn machine(&self) -> InstructionSet {
        match self {
            Self::AgentDump(header) => InstructionSet::native(header.is_64),
            Self::Jitdump(header) => header.machine,
            Self::PerfMap => InstructionSet::host(),
        }
    }

    /// Reads the next record into `record`, and tells whether all of it was there.
    pub fn read_record(&self, from: &mut impl BufRead, record: &mut Vec<u8>) -> io::Result<bool> {
        record.clear();
        if let Self::PerfMap = self {
            let len = from
                .take(MAX_MAP_LINE_LEN as u64)
                .read_until(b'\n', record)?;
            if len == MAX_MAP_LINE_LEN {
                return Err(damaged("a line is longer than 1 MiB"));
            }
            return Ok(record.ends_with(b"\n"));
        }
        // Both dumps start a record with its type, its length and its time.
        const PREFIX_LEN: usize = 16;
        if from.take(PREFIX_LEN as u64).read_to_end(record)? < PREFIX_LEN {
            return Ok(false);
        }
        let len = u32::from_ne_bytes([record[4], record[5], record[6], record[7]]) as usize;
        if !(PREFIX_LEN..=MAX_RECORD_LEN).contains(&len) {
            return Err(damaged(format!("a record claims to be {len} bytes long")));
        }
        from.take((len - PREFIX_LEN) as u64).read_to_end(record)?;
        Ok(record.len() == len)
    }

    /// Lets a jitdump's parser see from a whole record whether the addresses of lines are shifted.
    pub fn learn_from(&mut self, record: &[u8]) {
        if let Self::Jitdump(header) = self {
            _ = header.learn_from(bytes(record));
        }
    }

    /// `None` if the record is malformed, which costs only itself.
    pub fn parse<'a>(&self, record: &'a [u8]) -> Option<(Timestamp, JitRecord<'a>)> {
        match self {
            Self::AgentDump(header) => header.parse_record(bytes(record)).ok(),
            Self::Jitdump(header) => header.parse_record(bytes(record)).ok(),
            Self::PerfMap => Some((
                Timestamp::Unknown,
                JitRecord::Load(perf_map::parse(record)?),
            )),
        }
    }

    /// The entries of a record of lines.
    pub fn parse_lines<'a>(&self, record: &'a [u8]) -> Option<Vec<LineEntry<'a>>> {
        match self {
            Self::AgentDump(header) => header.parse_lines(bytes(record)).ok(),
            Self::Jitdump(header) => header.parse_lines(bytes(record)).ok(),
            Self::PerfMap => None,
        }
    }
}
