//! An ELF file that has been found and opened.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use elf::{Elf, ElfInput};
use guard::RootedPath;
use profile::Identity;

use super::checked_file::CheckedFile;

/// Who a file is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// The recorder, which any user can make read a file. It reads only so much of each.
    Recording,
    Reporting,
}

pub(crate) struct FoundFile {
    pub location: RootedPath,
    pub elf: Elf<'static>,
    /// The size of the file as it is stored, which may be compressed.
    pub size: u64,
    pub mtime: u64,
    pub file: Arc<CheckedFile>,
}

impl FoundFile {
    pub fn new(file: CheckedFile, access: Access) -> io::Result<Self> {
        let (size, file) = (file.metadata.len(), Arc::new(file));
        let mut input = ElfInput::of_reader(file.clone(), size);
        if access == Access::Recording {
            input = input.with_read_limit();
        }
        Ok(Self {
            location: file.location.clone(),
            elf: Elf::open(input)?,
            size,
            mtime: file.metadata.mtime().try_into().unwrap_or(0),
            file,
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
