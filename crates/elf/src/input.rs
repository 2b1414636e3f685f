//! The bytes of an ELF file, which are in memory or are read piece by piece.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{Buf, Bytes};
use rustix::buffer::spare_capacity;

use crate::limits;

/// How much a [`Stream`] reads at a time. It is a multiple of the size of every relocation entry.
const CHUNK: u64 = 48 << 12;

/// A file that any thread can read at any offset.
pub trait ReadAt: Send + Sync {
    /// Reads exactly `size` bytes.
    fn read_range(&self, offset: u64, size: u64) -> io::Result<Vec<u8>>;
}

impl ReadAt for &File {
    fn read_range(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = limits::buffer(size)?;
        while (bytes.len() as u64) < size {
            let position = offset + bytes.len() as u64;
            let read = || rustix::io::pread(self, spare_capacity(&mut bytes), position);
            if rustix::io::retry_on_intr(read)? == 0 {
                return Err(cut_short());
            }
        }
        bytes.truncate(size as usize);
        Ok(bytes)
    }
}

/// Where an [`Elf`](crate::Elf) gets its bytes. Clones share the file and its limit.
#[derive(Clone)]
pub struct ElfInput<'a> {
    storage: Storage<'a>,
    size: u64,
    /// How much has been read, if [`limits::READ`] applies.
    read_so_far: Option<Arc<AtomicU64>>,
}

#[derive(Clone)]
enum Storage<'a> {
    Memory(Bytes),
    File(Arc<dyn ReadAt + 'a>),
}

impl<'a> ElfInput<'a> {
    pub fn of_bytes(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self {
            size: bytes.len() as u64,
            storage: Storage::Memory(bytes),
            read_so_far: None,
        }
    }

    /// Reads `file` within [`limits::READ`], and leaves its position alone.
    pub fn of_file(file: &'a File) -> io::Result<Self> {
        Ok(Self::of_reader(Arc::new(file), file.metadata()?.len()).with_read_limit())
    }

    /// Reads a file of `size` bytes, as much and as often as is asked.
    pub fn of_reader(file: Arc<dyn ReadAt + 'a>, size: u64) -> Self {
        Self {
            storage: Storage::File(file),
            size,
            read_so_far: None,
        }
    }

    /// Makes reads fail once they add up to more than [`limits::READ`].
    #[must_use]
    pub fn with_read_limit(self) -> Self {
        Self {
            read_so_far: Some(Arc::default()),
            ..self
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn read(&self, offset: u64, size: u64) -> io::Result<Bytes> {
        self.admit(offset, size)?;
        self.fetch(offset, size)
    }

    /// Reads a range without keeping it in memory as a whole.
    pub(crate) fn stream(&self, offset: u64, size: u64) -> io::Result<Stream<'_>> {
        self.admit(offset, size)?;
        Ok(Stream::new(self, offset..offset + size))
    }

    /// The CRC-32 of the whole file. This read does not count against [`limits::READ`].
    pub fn crc(&self) -> io::Result<u32> {
        limits::check("it has", self.size, limits::CHECKSUMMED)?;
        let mut crc = crc32fast::Hasher::new();
        Stream::new(self, 0..self.size).for_each_chunk(|chunk| crc.update(chunk))?;
        Ok(crc.finalize())
    }

    /// Checks that the range is in the file, and counts it against the limit.
    fn admit(&self, offset: u64, size: u64) -> io::Result<()> {
        if offset.saturating_add(size) > self.size {
            return Err(cut_short());
        }
        if let Some(read_so_far) = &self.read_so_far {
            let total = read_so_far.load(Ordering::Relaxed) + size;
            limits::check("using it takes", total, limits::READ)?;
            read_so_far.fetch_add(size, Ordering::Relaxed);
        }
        Ok(())
    }

    fn fetch(&self, offset: u64, size: u64) -> io::Result<Bytes> {
        match &self.storage {
            Storage::Memory(bytes) => part_of(bytes, offset, size).ok_or_else(cut_short),
            Storage::File(file) => file.read_range(offset, size).map(Into::into),
        }
    }
}

/// A range of a file, of which one chunk is in memory at a time.
#[derive(Clone)]
pub(crate) struct Stream<'a> {
    input: &'a ElfInput<'a>,
    chunk: Bytes,
    unread: Range<u64>,
}

impl<'a> Stream<'a> {
    fn new(input: &'a ElfInput<'a>, unread: Range<u64>) -> Self {
        Self {
            input,
            chunk: Bytes::new(),
            unread,
        }
    }

    pub fn for_each_chunk(mut self, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
        while !self.fill_buf()?.is_empty() {
            visit(&std::mem::take(&mut self.chunk));
        }
        Ok(())
    }
}

impl BufRead for Stream<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty() && !self.unread.is_empty() {
            let size = CHUNK.min(self.unread.end - self.unread.start);
            self.chunk = self.input.fetch(self.unread.start, size)?;
            self.unread.start += size;
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, size: usize) {
        self.chunk.advance(size);
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.fill_buf()?.read(buffer)?;
        self.consume(size);
        Ok(size)
    }
}

/// The `size` bytes at `offset`, or `None` if they are not all there. Nothing is copied.
pub fn part_of(bytes: &Bytes, offset: u64, size: u64) -> Option<Bytes> {
    let start = usize::try_from(offset).ok()?;
    let end = start.checked_add(size.try_into().ok()?)?;
    (end <= bytes.len()).then(|| bytes.slice(start..end))
}

fn cut_short() -> io::Error {
    io::Error::other("it is cut short")
}
