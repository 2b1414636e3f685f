//! What the parser of `perf.data` files needs done before it sees one.
//!
//! It sets memory aside on the word of the sizes in a file, which would end the process, so they
//! are held against the size of the file. And it reads an event's flags as one number, but they
//! are C bit-fields, which a big-endian machine allocates from the other end.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use linux_perf_data::linux_perf_event_reader::RecordType;
use linux_perf_data::{Feature, UserRecordType};

pub const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
pub const DAMAGED: &str = "it is damaged or incomplete";

/// A pipe's header ends after its own size, and records bring what a file's header has.
const PIPE_HEADER_SIZE: u64 = 16;
const RECORD_HEADER_SIZE: u64 = 8;
/// Offsets in a file's header.
const ATTR_SIZE: u64 = 16;
const ATTRS: u64 = 24;
const DATA: u64 = 40;
const EVENT_TYPES: u64 = 56;
const FEATURES: u64 = 72;
/// The offset of the bit-fields in `perf_event_attr`.
const ATTR_FLAGS: u64 = 40;

/// A file whose sizes agree.
pub struct Framing {
    file: File,
    pub is_piped: bool,
    /// The bytes that the parser is to see in place of the file's, by their offsets.
    corrections: BTreeMap<u64, u8>,
}

impl Framing {
    pub fn check(file: File) -> Result<Self> {
        let mut scan = Scan {
            reader: BufReader::new(&file),
            position: 0,
            size: file.metadata()?.len(),
            is_big_endian: false,
            corrections: BTreeMap::new(),
        };
        scan.is_big_endian = scan.number(0, 8)? != MAGIC;
        let is_piped = scan.number(8, 8)? == PIPE_HEADER_SIZE;
        match is_piped {
            true => scan.records(PIPE_HEADER_SIZE, scan.size)?,
            false => scan.sections()?,
        }
        let corrections = scan.corrections;
        Ok(Self {
            file,
            is_piped,
            corrections,
        })
    }

    /// Reads the file from its start, with the corrections.
    pub fn reader(&self) -> io::Result<Corrected<'_>> {
        (&self.file).rewind()?;
        Ok(Corrected(self))
    }
}

pub struct Corrected<'a>(&'a Framing);

impl Read for Corrected<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.stream_position()?;
        let length = (&self.0.file).read(buffer)?;
        for (at, &byte) in self.0.corrections.range(start..start + length as u64) {
            buffer[(at - start) as usize] = byte;
        }
        Ok(length)
    }
}

impl Seek for Corrected<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        (&self.0.file).seek(to)
    }
}

struct Scan<'a> {
    reader: BufReader<&'a File>,
    position: u64,
    size: u64,
    is_big_endian: bool,
    corrections: BTreeMap<u64, u8>,
}

impl Scan<'_> {
    fn sections(&mut self) -> Result<()> {
        let (start, end) = self.section(DATA)?;
        ensure!(
            start < end,
            "perf record was killed before it finished the file"
        );
        let (mut entry, mut features) = (end, Vec::new());
        for bit in 0..256 {
            if self.number(FEATURES + u64::from(bit / 64 * 8), 8)? >> (bit % 64) & 1 == 1 {
                let (start, end) = self.section(entry)?;
                self.feature(Feature(bit), start, end)?;
                features.push(Feature(bit));
                entry += 16;
            }
        }
        // `perf inject` loses the descriptions of a pipe's events. One event can do without.
        if !features.contains(&Feature::EVENT_DESC) {
            let (attrs, attrs_end) = self.section(ATTRS)?;
            let is_plain = self.number(EVENT_TYPES + 8, 8)? == 0
                && !features.contains(&Feature::SIMPLEPERF_META_INFO);
            ensure!(
                is_plain && attrs_end - attrs == self.number(ATTR_SIZE, 8)?,
                "it does not tell its events apart; import the file that perf record wrote"
            );
            self.attributes(attrs)?;
        }
        self.records(start, end)
    }

    fn records(&mut self, mut at: u64, end: u64) -> Result<()> {
        while at < end {
            let kind = RecordType(self.number(at, 4)? as u32);
            let (body, mut next) = (at + RECORD_HEADER_SIZE, at + self.number(at + 6, 2)?);
            match UserRecordType::try_from(kind) {
                Some(UserRecordType::PERF_HEADER_ATTR) => self.attributes(body)?,
                Some(UserRecordType::PERF_HEADER_FEATURE) => {
                    let feature = Feature(self.number(body, 8)? as u32);
                    self.feature(feature, body + 8, next)?;
                }
                Some(UserRecordType::PERF_HEADER_TRACING_DATA) => {
                    bail!("perf wrote its tracepoints to a pipe; record with -o FILE")
                }
                // The trace itself follows the record.
                Some(UserRecordType::PERF_AUXTRACE) => {
                    next = next.saturating_add(self.number(body, 8)?);
                }
                _ => {}
            }
            ensure!((body..=end).contains(&next), DAMAGED);
            at = next;
        }
        Ok(())
    }

    fn feature(&mut self, feature: Feature, start: u64, end: u64) -> Result<()> {
        match feature {
            Feature::EVENT_DESC => self.events(start, end)?,
            Feature::CMDLINE => ensure!(start + self.number(start, 4)? < end, DAMAGED),
            Feature::COMPRESSED => bail!("it is compressed; record without -z"),
            _ => {}
        }
        Ok(())
    }

    /// Each event is its attributes, the number of its ids, its name and the ids.
    fn events(&mut self, start: u64, end: u64) -> Result<()> {
        let (events, attr_size) = (self.number(start, 4)?, self.number(start + 4, 4)?);
        let mut at = start + 8;
        for _ in 0..events {
            self.attributes(at)?;
            at += attr_size;
            at += 8 + self.number(at, 4)? * 8 + self.number(at + 4, 4)?;
            ensure!(at <= end, DAMAGED);
        }
        Ok(())
    }

    fn attributes(&mut self, at: u64) -> Result<()> {
        if self.is_big_endian {
            let flags = self.number(at + ATTR_FLAGS, 8)?.reverse_bits();
            (self.corrections).extend((at + ATTR_FLAGS..).zip(flags.to_be_bytes()));
        }
        Ok(())
    }

    /// The start and the end of the section whose offset and size stand at `at`.
    fn section(&mut self, at: u64) -> Result<(u64, u64)> {
        let start = self.number(at, 8)?;
        let end = start.saturating_add(self.number(at + 8, 8)?);
        ensure!(end <= self.size, DAMAGED);
        Ok((start, end))
    }

    fn number(&mut self, at: u64, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        let distance = at.wrapping_sub(self.position).cast_signed();
        let moved = self.reader.seek_relative(distance);
        let read = moved.and_then(|()| self.reader.read_exact(&mut bytes[..width]));
        read.context(DAMAGED)?;
        self.position = at + width as u64;
        if self.is_big_endian {
            bytes[..width].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }
}
