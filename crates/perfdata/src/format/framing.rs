//! Cuts a range of a file into records, each of which begins with its type and size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use decode::{ByteOrder, RawRecord};

use crate::error::{Error, Result};

/// The types of perf's own records. The kernel's types are all lower.
pub const FIRST_OF_PERF: u32 = 64;
pub const HEADER_ATTR: u32 = 64;
const HEADER_TRACING_DATA: u32 = 66;
pub const HEADER_BUILD_ID: u32 = 67;
pub const FINISHED_ROUND: u32 = 68;
const AUXTRACE: u32 = 71;
pub const HEADER_FEATURE: u32 = 80;
pub const COMPRESSED: u32 = 81;
pub const COMPRESSED2: u32 = 83;

const HEADER_SIZE: usize = RawRecord::HEADER_SIZE;
const READ_SIZE: usize = 64 << 10;

/// A record that has not been decoded.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredRecord {
    pub kind: u32,
    pub misc: u16,
    pub body: Vec<u8>,
}

impl StoredRecord {
    /// The record that `bytes` begin with, or `None` if they end before it does.
    pub fn at_start_of(bytes: &[u8], order: ByteOrder) -> Result<Option<Self>> {
        let Some((header, rest)) = bytes.split_first_chunk() else {
            return Ok(None);
        };
        let (RawRecord { kind, misc, .. }, length) = parse_header(header, order)?;
        let body = rest.get(..length).map(<[u8]>::to_vec);
        Ok(body.map(|body| Self { kind, misc, body }))
    }

    pub fn raw(&self) -> RawRecord<'_> {
        RawRecord {
            kind: self.kind,
            misc: self.misc,
            body: &self.body,
        }
    }

    pub fn size(&self) -> usize {
        HEADER_SIZE + self.body.len()
    }
}

/// A record without its body, and the length of that body.
fn parse_header(
    header: &[u8; HEADER_SIZE],
    order: ByteOrder,
) -> Result<(RawRecord<'static>, usize)> {
    RawRecord::header(&mut order.fields(header)).ok_or(Error::Damaged)
}

#[derive(Clone, Copy)]
pub enum Storage<'a> {
    Open(&'a File),
    /// Opened for each read, because a machine may have more CPUs than we have descriptors.
    Closed(&'a Path),
}

struct Extent<'a> {
    storage: Storage<'a>,
    unread: Range<u64>,
}

impl Read for Extent<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.unread;
        let length = end.saturating_sub(start).min(buffer.len() as u64);
        let buffer = &mut buffer[..length as usize];
        match self.storage {
            Storage::Open(file) => file.read_exact_at(buffer, start)?,
            Storage::Closed(path) => File::open(path)?.read_exact_at(buffer, start)?,
        }
        self.unread.start += length;
        Ok(buffer.len())
    }
}

pub struct RecordReader<'a> {
    reader: BufReader<Extent<'a>>,
    order: ByteOrder,
}

impl<'a> RecordReader<'a> {
    pub fn new(storage: Storage<'a>, unread: Range<u64>, order: ByteOrder) -> Self {
        let reader = BufReader::with_capacity(READ_SIZE, Extent { storage, unread });
        Self { reader, order }
    }

    pub fn next_record(&mut self) -> Result<Option<StoredRecord>> {
        if self.reader.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut header = [0; HEADER_SIZE];
        self.read(&mut header)?;
        let (RawRecord { kind, misc, .. }, length) = parse_header(&header, self.order)?;
        let mut body = vec![0; length];
        self.read(&mut body)?;

        // These two are followed by data that their size does not include.
        let mut fields = self.order.fields(&body);
        let attached = match kind {
            AUXTRACE => fields.u64(),
            HEADER_TRACING_DATA => fields.u32().map(u64::from),
            _ => Some(0),
        };
        let attached = attached.ok_or(Error::Damaged)?;
        if attached > 0
            && io::copy(&mut self.reader.by_ref().take(attached), &mut io::sink())? < attached
        {
            return Err(Error::Damaged);
        }
        Ok(Some(StoredRecord { kind, misc, body }))
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<()> {
        (self.reader.read_exact(buffer)).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::Damaged,
            _ => error.into(),
        })
    }
}
