//! Opening a `perf.data` file, and reading its records in order of time.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use linux_perf_data::linux_perf_event_reader::{EventRecord, SampleFormat};
use linux_perf_data::{PerfFile, PerfFileReader, PerfFileRecord};

use crate::framing::{Corrected, DAMAGED, Framing, MAGIC};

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

pub struct PerfData<'a>(PerfFileReader<BufReader<Corrected<'a>>>);

impl<'a> PerfData<'a> {
    pub fn open(framing: &'a Framing) -> Result<Self> {
        let reader = BufReader::new(framing.reader()?);
        let data = Self(match framing.is_piped {
            true => PerfFileReader::parse_pipe(reader)?,
            false => PerfFileReader::parse_file(reader)?,
        });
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
