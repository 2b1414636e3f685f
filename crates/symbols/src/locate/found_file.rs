//! An ELF file that has been found and opened.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use elf::{Elf, ElfInput, ReadAt};
use guard::RootedPath;
use profile::Identity;

/// How a file's bytes are reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// By reading, which survives a file that is truncated meanwhile.
    Recording,
    /// By mapping, which costs only the pages that are used.
    Reporting,
}

struct OwnedFile(File);

impl ReadAt for OwnedFile {
    fn read_range(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        (&self.0).read_range(offset, size)
    }
}

pub(crate) struct FoundFile {
    pub place: RootedPath,
    pub elf: Elf<'static>,
    /// The size of the file as it is stored, which may be compressed.
    pub size: u64,
    pub mtime: u64,
}

impl FoundFile {
    pub fn new(place: RootedPath, file: File, access: Access) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let input = if access == Access::Recording || metadata.len() == 0 {
            ElfInput::of_reader(Arc::new(OwnedFile(file)), metadata.len()).with_read_limit()
        } else {
            let mapped = crate::mapped::map(&file).map_err(|error| match error.kind() {
                io::ErrorKind::OutOfMemory => elf::limits::no_memory(metadata.len()),
                _ => error,
            });
            ElfInput::of_bytes(mapped?)
        };
        Ok(Self {
            place,
            elf: Elf::open(input)?,
            size: metadata.len(),
            mtime: metadata.mtime().try_into().unwrap_or(0),
        })
    }

    pub fn identity(&self) -> Identity {
        let (size, mtime) = (self.size, self.mtime);
        let id = self.elf.headers.build_id.clone();
        id.map_or(Identity::SizeAndTime { size, mtime }, Identity::BuildId)
    }

    pub fn has_identity(&self, identity: &Identity) -> bool {
        match *identity {
            Identity::SizeAndTime { size, mtime } => (self.size, self.mtime) == (size, mtime),
            _ => self.identity() == *identity,
        }
    }
}
