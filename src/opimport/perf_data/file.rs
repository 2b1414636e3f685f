//! Opening a `perf.data` file, and reading its records in order of time.

use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use linux_perf_data::linux_perf_event_reader::{EventRecord, SampleFormat};
use linux_perf_data::{Feature, PerfFile, PerfFileReader, PerfFileRecord};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");

pub fn is_one(path: &Path) -> bool {
    let mut magic = [0; 8];
    // Reading from a pipe would use it up.
    let read = || File::open(path)?.read_exact(&mut magic);
    path.is_file()
        && { read }().is_ok()
        && [MAGIC.to_le_bytes(), MAGIC.to_be_bytes()].contains(&magic)
}

/// Which of the file's events wrote a record, and when. perf's own descriptions of what was
/// running already have the time 0.
#[derive(Clone, Copy)]
pub struct Source {
    pub event: usize,
    pub time: u64,
}

pub struct PerfData(PerfFileReader<BufReader<File>>);

impl PerfData {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        Framing::of(&file)?.check()?;
        let data = Self(PerfFileReader::parse_file(BufReader::new(file))?);
        if data.header().features().has_feature(Feature::COMPRESSED) {
            bail!("it is compressed; unpack it with: perf inject -i FILE -o NEW_FILE");
        }
        let mut events = data.header().event_attributes().iter();
        if events.any(|event| event.attr.sample_format.contains(SampleFormat::READ)) {
            bail!(
                "its samples carry counter values, which a profile cannot hold; record without :S"
            );
        }
        Ok(data)
    }

    pub fn header(&self) -> &PerfFile {
        &self.0.perf_file
    }

    pub fn for_each(&mut self, mut take: impl FnMut(Source, EventRecord)) -> Result<()> {
        let PerfFileReader {
            perf_file,
            record_iter,
        } = &mut self.0;
        while let Some(record) = record_iter.next_record(perf_file).context(DAMAGED)? {
            if let PerfFileRecord::EventRecord { attr_index, record } = record {
                let source = Source {
                    event: attr_index,
                    time: record.timestamp().unwrap_or(0),
                };
                take(source, record.parse().context(DAMAGED)?);
            }
        }
        Ok(())
    }
}

const DAMAGED: &str = "it is damaged or incomplete";

/// The sizes in a file's header. The parser sets memory aside on their word, which would end the
/// process, so they are first held against the size of the file.
struct Framing<'a> {
    file: &'a File,
    size: u64,
    is_big_endian: bool,
}

impl<'a> Framing<'a> {
    const PIPE_HEADER_SIZE: u64 = 16;
    const ATTRS: u64 = 24;
    const DATA: u64 = 40;
    const EVENT_TYPES: u64 = 56;
    const FEATURES: u64 = 72;

    fn of(file: &'a File) -> Result<Self> {
        let size = file.metadata()?.len();
        let mut framing = Self {
            file,
            size,
            is_big_endian: false,
        };
        framing.is_big_endian = framing.number(0, 8)? != MAGIC;
        Ok(framing)
    }

    fn check(&self) -> Result<()> {
        if self.number(8, 8)? == Self::PIPE_HEADER_SIZE {
            bail!("perf wrote it to a pipe; record with -o FILE");
        }
        self.section(Self::ATTRS)?;
        self.section(Self::EVENT_TYPES)?;
        let (start, end) = self.section(Self::DATA)?;
        ensure!(
            start < end,
            "perf record was killed before it finished the file"
        );
        let mut entry = end;
        for bit in 0..256 {
            if self.number(Self::FEATURES + u64::from(bit / 64 * 8), 8)? >> (bit % 64) & 1 == 1 {
                let (start, end) = self.section(entry)?;
                match Feature(bit) {
                    Feature::EVENT_DESC => self.check_events(start, end)?,
                    Feature::CMDLINE => ensure!(self.number(start, 4)? < end - start, DAMAGED),
                    _ => {}
                }
                entry += 16;
            }
        }
        Ok(())
    }

    /// Each event is its attributes, the number of its ids, its name and the ids.
    fn check_events(&self, start: u64, end: u64) -> Result<()> {
        let (events, attr_size) = (self.number(start, 4)?, self.number(start + 4, 4)?);
        let mut at = start + 8;
        for _ in 0..events {
            at += attr_size;
            at += 8 + self.number(at, 4)? * 8 + self.number(at + 4, 4)?;
            ensure!(at <= end, DAMAGED);
        }
        Ok(())
    }

    /// The start and the end of the section whose offset and size stand at `at`.
    fn section(&self, at: u64) -> Result<(u64, u64)> {
        let start = self.number(at, 8)?;
        let end = start.saturating_add(self.number(at + 8, 8)?);
        ensure!(end <= self.size, DAMAGED);
        Ok((start, end))
    }

    fn number(&self, at: u64, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.file
            .read_exact_at(&mut bytes[..width], at)
            .context(DAMAGED)?;
        if self.is_big_endian {
            bytes[..width].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }
}
