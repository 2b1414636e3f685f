//! Reads what `perf record` wrote: a file, a saved pipe, or the directory of `--threads`.
//!
//! The linux-perf-data crate reads the first two. It is not used, because it needs a C library
//! for `-z`, misreads the flags of big-endian machines, and panics or allocates without bound on
//! damaged input. Here every size is checked against the bytes that are there.

mod attributes;
mod compression;
mod framing;
mod header;
mod order;

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use decode::{ByteOrder, Decoder, Dialect, LayoutError, OpenEvent, Record, Role};
use guard::Links;
use perf_event_open_sys::bindings::PERF_SAMPLE_STACK_USER;
use rustix::fs::CWD;

pub use self::attributes::Attributes;
use self::framing::{RecordReader, Storage};
pub use self::header::Header;
pub use self::order::Flaws;
use self::order::{Arrangement, Stream};
use crate::error::{Error, Result};

/// The file with the header, in a directory. The others have this name, a dot and a number.
const MAIN_FILE: &str = "data";

/// Real samples shrink to a fifth or so. Copies of a stack that hardly changes shrink far more.
const LARGEST_RATIO: u64 = 1_000;
const LARGEST_RATIO_WITH_STACKS: u64 = 10_000;

/// Whether `start`, the first 8 bytes of some input or more, is how perf's recordings begin.
pub fn starts_recording(start: &[u8]) -> bool {
    header::byte_order(start).is_some()
}

/// Whether `path` is a file or a directory that perf recorded. A pipe is left unread, and is none.
pub fn is_recording(path: &Path) -> bool {
    let (path, mut magic) = (main_file(path), [0; 8]);
    path.is_file()
        && File::open(path).is_ok_and(|file| file.read_exact_at(&mut magic, 0).is_ok())
        && starts_recording(&magic)
}

fn main_file(path: &Path) -> PathBuf {
    match path.is_dir() {
        true => path.join(MAIN_FILE),
        false => path.to_owned(),
    }
}

/// Opens a file that a recording names. A FIFO or a device is not opened.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other(guard::Error::NotRegular));
    }
    match guard::open_regular(CWD, path, Links::Any) {
        Ok((file, _)) => Ok(file),
        Err(guard::Error::Io(error)) => Err(error),
        Err(refusal) => Err(io::Error::other(refusal)),
    }
}

pub struct PerfFile {
    file: File,
    order: ByteOrder,
    pub header: Header,
    pub metadata: Metadata,
    /// With `--threads`, the file of each ring.
    pub parts: Vec<(PathBuf, Metadata)>,
}

impl PerfFile {
    pub fn open(path: &Path) -> Result<Self> {
        let path = main_file(path);
        let file = open_regular(&path)?;
        let (header, order) = Header::read(&file)?;
        Ok(Self {
            order,
            metadata: file.metadata()?,
            parts: match header.has_parts {
                true => parts_beside(&path.canonicalize()?)?,
                false => Vec::new(),
            },
            file,
            header,
        })
    }

    pub fn events(&self) -> &[Attributes] {
        &self.header.events
    }

    fn is_of_this_architecture(&self) -> bool {
        self.header.architecture.as_deref() == rustix::system::uname().machine().to_str().ok()
    }

    /// Gives `take` each record with its time, the oldest first. `roles` has one for each of the
    /// [events](Self::events).
    pub fn for_each(&self, roles: &[Role], take: impl FnMut(u64, Record)) -> Result<Flaws> {
        let copies_stacks = |event: &Attributes| event.layout.has(PERF_SAMPLE_STACK_USER);
        let ratio = match self.events().iter().any(copies_stacks) {
            true => LARGEST_RATIO_WITH_STACKS,
            false => LARGEST_RATIO,
        };
        let stream = |storage, range, arrangement| {
            Stream::new(
                RecordReader::new(storage, range, self.order),
                arrangement,
                ratio,
            )
        };
        let records = self.header.records.clone();
        let mut streams = vec![stream(
            Storage::Open(&self.file),
            records,
            Arrangement::Rounds,
        )];
        for (path, part) in &self.parts {
            streams.push(stream(
                Storage::Closed(path),
                0..part.len(),
                Arrangement::OneRing,
            ));
        }
        order::merge(streams, self.decoder(roles)?, self.order, take)
    }

    fn decoder(&self, roles: &[Role]) -> Result<Decoder> {
        let events = self.events();
        let dialect = Dialect {
            order: self.order,
            marks_execs: events.iter().any(|event| event.marks_execs),
            has_build_ids: true,
            unwinding_registers: unwind::register_mask().filter(|_| self.is_of_this_architecture()),
        };
        let open = events.iter().zip(roles).map(|(event, &role)| OpenEvent {
            role,
            layout: event.layout,
            sources: event.ids.clone(),
        });
        let lacks_ids = events.len() > 1 && events.iter().all(|event| event.ids.is_empty());
        match Decoder::new(dialect, open.collect()) {
            Ok(decoder) if !lacks_ids => Ok(decoder),
            Ok(_) | Err(LayoutError::IndistinctEvents) => Err(Error::IndistinctEvents),
            Err(LayoutError::CounterValues) => Err(Error::CounterValues),
            Err(LayoutError::NoEvents) => Err(Error::Damaged),
        }
    }
}

/// perf numbers the parts from 0, and makes one even for a ring that stays empty.
fn parts_beside(main: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let directory = main.parent().unwrap_or(main);
    let mut last = 0;
    for entry in directory.read_dir()? {
        let name = entry?.file_name();
        let number = name.to_str().and_then(|name| name.split_once('.'));
        if let Some((MAIN_FILE, number)) = number {
            last = number.parse::<u32>().unwrap_or(0).max(last);
        }
    }
    let part = |number| {
        let name = PathBuf::from(format!("{MAIN_FILE}.{number}"));
        let path = directory.join(&name);
        let metadata = path.metadata().ok().filter(Metadata::is_file);
        Ok((path, metadata.ok_or(Error::MissingPart(name))?))
    };
    (0..=last).map(part).collect()
}
