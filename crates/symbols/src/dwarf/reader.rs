//! Lets gimli read a [`SectionData`]. Its own readers need a whole section in one slice.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use gimli::{Error, Reader as _, ReaderOffsetId, Result, RunTimeEndian};

use super::section_data::SectionData;

pub(super) type Dwarf = gimli::Dwarf<Reader>;

/// The part of a section that has not been read yet.
#[derive(Clone)]
pub(super) struct Reader {
    data: Arc<SectionData>,
    start: usize,
    end: usize,
    endian: RunTimeEndian,
}

impl Reader {
    pub fn new(data: SectionData, endian: RunTimeEndian) -> Self {
        Self {
            start: 0,
            end: data.len(),
            data: Arc::new(data),
            endian,
        }
    }

    /// Whether the section is unpacked only when it is first read.
    pub fn is_packed(&self) -> bool {
        matches!(*self.data, SectionData::Packed(_))
    }

    pub fn to_path(&self) -> Option<PathBuf> {
        Some(OsString::from_vec(self.to_slice().ok()?.into_owned()).into())
    }

    #[inline]
    fn require(&self, len: usize) -> Result<()> {
        if len > self.end - self.start {
            return Err(Error::UnexpectedEof(self.offset_id()));
        }
        Ok(())
    }

    /// The bytes that follow the first `skipped`, as far as they are in one page.
    #[inline]
    fn run_after(&self, skipped: usize) -> Result<&[u8]> {
        self.require(skipped + 1)?;
        let position = self.start + skipped;
        let run = self.data.starting_at(position)?;
        Ok(&run[..run.len().min(self.end - position)])
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Reader({:#x}..{:#x})", self.start, self.end)
    }
}

impl gimli::Reader for Reader {
    type Endian = RunTimeEndian;
    type Offset = usize;

    fn endian(&self) -> RunTimeEndian {
        self.endian
    }

    fn len(&self) -> usize {
        self.end - self.start
    }

    fn empty(&mut self) {
        self.end = self.start;
    }

    fn truncate(&mut self, len: usize) -> Result<()> {
        self.require(len)?;
        self.end = self.start + len;
        Ok(())
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.start - base.start
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start as u64)
    }

    /// An id does not tell its section. gimli asks only to improve messages that we do not use.
    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let mut skipped = 0;
        loop {
            let run = self.run_after(skipped)?;
            if let Some(index) = memchr::memchr(byte, run) {
                return Ok(skipped + index);
            }
            skipped += run.len();
        }
    }

    #[inline]
    fn skip(&mut self, len: usize) -> Result<()> {
        self.require(len)?;
        self.start += len;
        Ok(())
    }

    fn split(&mut self, len: usize) -> Result<Self> {
        let mut head = self.clone();
        head.truncate(len)?;
        self.start += len;
        Ok(head)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        let mut bytes = Vec::new();
        while bytes.len() < self.len() {
            match self.run_after(bytes.len())? {
                all if all.len() == self.len() => return Ok(all.into()),
                run => bytes.extend_from_slice(run),
            }
        }
        Ok(bytes.into())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        let text = String::from_utf8(self.to_slice()?.into_owned());
        text.map(Into::into).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(match self.to_slice()? {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        })
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.require(buffer.len())?;
        let mut rest = buffer;
        while !rest.is_empty() {
            let run = self.data.starting_at(self.start)?;
            if let Some(all) = run.get(..rest.len()) {
                rest.copy_from_slice(all);
                self.start += all.len();
                break;
            }
            rest[..run.len()].copy_from_slice(run);
            rest = &mut rest[run.len()..];
            self.start += run.len();
        }
        Ok(())
    }

    /// Most of DWARF is read a byte at a time.
    #[inline]
    fn read_u8(&mut self) -> Result<u8> {
        if self.start == self.end {
            return Err(Error::UnexpectedEof(self.offset_id()));
        }
        self.start += 1;
        self.data.byte_at(self.start - 1)
    }
}
