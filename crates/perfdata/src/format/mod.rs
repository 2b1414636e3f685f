//! Reads what `perf record` wrote: a file, a saved pipe, or the directory of `--threads`.
//!
//! The linux-perf-data crate reads the first two. It is not used, because it needs a C library
//! for `-z`, misreads the flags of big-endian machines, and panics or allocates without bound on
//! damaged input. Here every size is checked against the bytes that are there.

mod attributes;
mod compression;
mod decode;
mod fields;
mod framing;
mod header;
mod order;
mod sample;

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use guard::Links;
use rustix::fs::CWD;

pub use self::attributes::Attributes;
use self::attributes::EventList;
pub use self::decode::Decoded;
use self::decode::RecordDecoder;
use self::fields::ByteOrder;
use self::framing::{RecordReader, Storage};
pub use self::header::Header;
pub use self::order::Flaws;
use self::order::Stream;
use self::sample::SampleDecoder;
use crate::error::{Error, Result};

/// The file with the header, in a directory. The others have this name, a dot and a number.
const MAIN_FILE: &str = "data";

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
    events: EventList,
    pub header: Header,
    pub metadata: Metadata,
    /// With `--threads`, the file of each ring.
    pub parts: Vec<(PathBuf, Metadata)>,
}

impl PerfFile {
    pub fn open(path: &Path) -> Result<Self> {
        let path = main_file(path);
        let file = open_regular(&path)?;
        let (mut header, order) = Header::read(&file)?;
        Ok(Self {
            order,
            events: EventList::new(std::mem::take(&mut header.events))?,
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
        &self.events.all
    }

    pub fn is_of_this_architecture(&self) -> bool {
        self.header.architecture.as_deref() == rustix::system::uname().machine().to_str().ok()
    }

    /// Gives `take` each record with its time, the oldest first.
    pub fn for_each(&self, mut take: impl FnMut(u64, Decoded)) -> Result<Flaws> {
        let stream = |storage, range, is_one_ring| {
            Stream::new(RecordReader::new(storage, range, self.order), is_one_ring)
        };
        let main = stream(
            Storage::Open(&self.file),
            self.header.records.clone(),
            false,
        );
        let parts = self.parts.iter();
        let parts = parts.map(|(path, file)| stream(Storage::Closed(path), 0..file.len(), true));
        let streams = std::iter::once(main).chain(parts).collect();

        let registers = unwind::register_mask().filter(|_| self.is_of_this_architecture());
        let mut decoder =
            RecordDecoder::new(&self.events, self.order, SampleDecoder::new(registers));
        order::merge(streams, &self.events, self.order, |time, record| {
            take(time, decoder.decode(record, time).ok_or(Error::Damaged)?);
            Ok(())
        })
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
