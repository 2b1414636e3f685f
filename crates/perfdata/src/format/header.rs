//! What perf notes about a recording as a whole.
//!
//! A file has a header, which points to its events, its records and its "features". What perf
//! writes to a pipe has only records, and some of those bring the events and the features.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use decode::{ByteOrder, Fields, FileId, Mapped};
use perf_event_open_sys::bindings as sys;

use super::attributes::Attributes;
use super::framing::{self, RecordReader, Storage, StoredRecord};
use crate::error::{Error, Result};

const PIPE_HEADER_SIZE: u64 = 16;
const FILE_HEADER_SIZE: u64 = 104;
/// A section is given by its offset and its size.
const SECTION_SIZE: u64 = 16;

/// The numbers of the features that are read here.
const BUILD_ID: u64 = 2;
const HOSTNAME: u64 = 3;
const OS_RELEASE: u64 = 4;
const ARCH: u64 = 6;
const CPU_DESCRIPTION: u64 = 8;
const COMMAND_LINE: u64 = 11;
const EVENT_DESCRIPTIONS: u64 = 12;
const DIRECTORY_FORMAT: u64 = 24;
const CLOCK_DATA: u64 = 29;

const LONGEST_BUILD_ID: usize = 20;
/// Set in an entry of the build-ids that states the length of its id.
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;

/// The byte order of a recording that begins with `magic`, or `None` if none begins so.
pub fn byte_order(magic: &[u8]) -> Option<ByteOrder> {
    match magic.first_chunk()? {
        b"PERFILE2" => Some(ByteOrder::Little),
        b"2ELIFREP" => Some(ByteOrder::Big),
        _ => None,
    }
}

#[derive(Default)]
pub struct Header {
    pub is_piped: bool,
    /// Whether the samples are in the files `data.0`, `data.1` and so on, beside this one.
    pub has_parts: bool,
    pub host: Option<String>,
    pub kernel_release: Option<String>,
    pub architecture: Option<String>,
    pub cpu_name: Option<String>,
    pub command: Option<String>,
    /// With `perf record -k`, the nanoseconds since 1970 at which the records' clock was at 0.
    pub clock_origin: Option<i128>,
    /// By the name in a mapping. perf reads them from the files when the recording has ended.
    pub build_ids: HashMap<Vec<u8>, Vec<u8>>,
    pub events: Vec<Attributes>,
    pub(super) records: Range<u64>,
}

impl Header {
    /// The build-id in a mapping itself, or else the one that perf noted for its name.
    pub fn build_id_of<'a>(&'a self, mapped: &Mapped<'a>) -> Option<&'a [u8]> {
        match mapped.id {
            FileId::BuildId(id) => Some(id),
            _ => self.build_ids.get(mapped.name).map(Vec::as_slice),
        }
    }

    pub(super) fn read(file: &File) -> Result<(Self, ByteOrder)> {
        let size = file.metadata()?.len();
        let magic = read_range(file, 0..size.min(8))?;
        let order = byte_order(&magic).ok_or(Error::NotPerfData)?;
        let mut header = Self::default();
        match order.fields(&read_range(file, 8..16)?).u64() {
            Some(PIPE_HEADER_SIZE) => header.read_from_records(file, size, order)?,
            _ => header.read_from_sections(file, size, order)?,
        }
        Ok((header, order))
    }

    fn read_from_sections(&mut self, file: &File, size: u64, order: ByteOrder) -> Result<()> {
        let section = |fields: &mut Fields| {
            let (start, length) = fields.u64().zip(fields.u64()).ok_or(Error::Damaged)?;
            let end = start.checked_add(length).filter(|&end| end <= size);
            end.map(|end| start..end).ok_or(Error::Damaged)
        };
        let bytes = read_range(file, 16..FILE_HEADER_SIZE)?;
        let mut fields = order.fields(&bytes);
        let entry_size = fields.u64().ok_or(Error::Damaged)?;
        let entries = section(&mut fields)?;
        self.records = section(&mut fields)?;
        if self.records.is_empty() {
            return Err(Error::Unfinished);
        }
        // Only the first 64 features matter, and their sections come first.
        let features = fields.take(SECTION_SIZE).and_then(|_| fields.u64());
        let features = features.ok_or(Error::Damaged)?;
        let table_size = u64::from(features.count_ones()) * SECTION_SIZE;
        let table = read_range(file, self.records.end..self.records.end + table_size)?;
        let mut table = order.fields(&table);
        for feature in (0..64).filter(|bit| features >> bit & 1 == 1) {
            let bytes = read_range(file, section(&mut table)?)?;
            (self.add_feature(feature, order.fields(&bytes))).ok_or(Error::Damaged)?;
        }
        if !self.events.is_empty() {
            return Ok(());
        }

        // `perf inject` loses the descriptions of a pipe's events, but keeps their attributes.
        let entries = read_range(file, entries)?;
        let mut entries = order.fields(&entries);
        let attr_size = entry_size.saturating_sub(SECTION_SIZE);
        // Sections can be made to overlap, so that a small file would give countless ids.
        let mut room_for_ids = size;
        while !entries.bytes.is_empty() {
            let attr = entries.group(attr_size).and_then(Attributes::parse);
            let (attr, ids) = (attr.ok_or(Error::Damaged)?, section(&mut entries)?);
            room_for_ids = (room_for_ids.checked_sub(ids.end - ids.start)).ok_or(Error::Damaged)?;
            let ids = all_words(order.fields(&read_range(file, ids)?));
            self.events.push(Attributes { ids, ..attr });
        }
        Ok(())
    }

    fn read_from_records(&mut self, file: &File, size: u64, order: ByteOrder) -> Result<()> {
        self.is_piped = true;
        self.records = PIPE_HEADER_SIZE..size;
        let mut reader = RecordReader::new(Storage::Open(file), self.records.clone(), order);
        while let Some(record) = reader.next_record()? {
            self.add_record(&record, order).ok_or(Error::Damaged)?;
        }
        Ok(())
    }

    fn add_record(&mut self, record: &StoredRecord, order: ByteOrder) -> Option<()> {
        let mut body = order.fields(&record.body);
        match record.kind {
            framing::HEADER_ATTR => {
                let attr_size = order.fields(record.body.get(4..)?).u32()?;
                let attr = Attributes::parse(body.group(attr_size.into())?)?;
                let ids = all_words(body);
                self.events.push(Attributes { ids, ..attr });
            }
            framing::HEADER_FEATURE => self.add_feature(body.u64()?, body)?,
            framing::HEADER_BUILD_ID => self.add_build_id(record.misc, body)?,
            _ => {}
        }
        Some(())
    }

    /// Returns `None` for damage that would change the profile, and passes over any other.
    fn add_feature(&mut self, feature: u64, mut fields: Fields) -> Option<()> {
        match feature {
            HOSTNAME => self.host = string(&mut fields),
            OS_RELEASE => self.kernel_release = string(&mut fields),
            ARCH => self.architecture = string(&mut fields),
            CPU_DESCRIPTION => self.cpu_name = string(&mut fields),
            COMMAND_LINE => self.command = command(fields),
            CLOCK_DATA => self.clock_origin = clock_origin(fields),
            DIRECTORY_FORMAT => self.has_parts = fields.u64().is_some_and(|version| version > 0),
            EVENT_DESCRIPTIONS => self.events = described_events(fields)?,
            BUILD_ID => {
                while let Ok(Some(entry)) = StoredRecord::at_start_of(fields.bytes, fields.order) {
                    fields.take(entry.size() as u64)?;
                    self.add_build_id(entry.misc, fields.order.fields(&entry.body))?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_build_id(&mut self, misc: u16, mut entry: Fields) -> Option<()> {
        let (_pid, padded) = (entry.u32()?, entry.take(24)?);
        let (mut id, length) = padded.split_at(LONGEST_BUILD_ID);
        if misc & MISC_BUILD_ID_SIZE != 0 {
            id = id.get(..length[0].into()).unwrap_or(id);
        } else {
            while let Some(shorter) = id.strip_suffix(&[0; 4]) {
                id = shorter;
            }
        }
        let mode = u32::from(misc) & sys::PERF_RECORD_MISC_CPUMODE_MASK;
        let is_of_host = [sys::PERF_RECORD_MISC_KERNEL, sys::PERF_RECORD_MISC_USER].contains(&mode);
        if is_of_host && id.iter().any(|&byte| byte != 0) {
            self.build_ids.insert(entry.name().to_vec(), id.to_vec());
        }
        Some(())
    }
}

/// The caller has checked `range` against the file's size, or it is short.
fn read_range(file: &File, range: Range<u64>) -> Result<Vec<u8>> {
    let length = usize::try_from(range.end - range.start).map_err(|_| Error::Damaged)?;
    let mut bytes = Vec::new();
    (bytes.try_reserve_exact(length)).map_err(std::io::Error::from)?;
    bytes.resize(length, 0);
    match file.read_exact_at(&mut bytes, range.start) {
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(Error::Damaged),
        read => Ok(read.map(|()| bytes)?),
    }
}

/// Takes a string: a length, then that many bytes, padded with zeros.
fn string(fields: &mut Fields) -> Option<String> {
    let length = fields.u32()?;
    Some(String::from_utf8_lossy(fields.group(length.into())?.name()).into_owned())
}

fn all_words(mut fields: Fields) -> Vec<u64> {
    std::iter::from_fn(|| fields.u64()).collect()
}

fn command(mut fields: Fields) -> Option<String> {
    let words: Option<Vec<_>> = (0..fields.u32()?).map(|_| string(&mut fields)).collect();
    Some(words?.join(" "))
}

fn clock_origin(mut fields: Fields) -> Option<i128> {
    let (_version, _clock) = (fields.u32()?, fields.u32()?);
    let (wall_time, clock_time) = (fields.u64()?, fields.u64()?);
    Some(i128::from(wall_time) - i128::from(clock_time))
}

/// Each event is its attributes, the number of its ids, its name and the ids.
fn described_events(mut fields: Fields) -> Option<Vec<Attributes>> {
    let (count, attr_size) = (fields.u32()?, fields.u32()?);
    let event = |_| {
        let attr = Attributes::parse(fields.group(attr_size.into())?)?;
        let (id_count, name) = (fields.u32()?, string(&mut fields)?);
        Some(Attributes {
            name: Some(name).filter(|name| !name.is_empty()),
            ids: fields.words(id_count.into())?.collect(),
            ..attr
        })
    };
    (0..count).map(event).collect()
}
