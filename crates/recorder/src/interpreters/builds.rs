//! Finds CPython in the files that processes map.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Weak};

use elf::{Elf, ElfInput, ReadAt};
use profile::{ImageKind, Offset, has_pythons_name};
use runtimes::cpython::{Build, Unsupported};
use unwind::{Code, ImageReader};

/// No table that tells a CPython is larger.
const MOST_BYTES: u64 = 32 << 20;

type Found = Option<Result<Build, Unsupported>>;

/// What each file that has been looked at holds, by its code's key.
#[derive(Default)]
pub(super) struct Builds(HashMap<usize, (Weak<Code>, Found)>);

impl Builds {
    /// A program of any name can have CPython linked into it. Other libraries are not looked at.
    pub fn of(&mut self, code: &Arc<Code>) -> Option<&Result<Build, Unsupported>> {
        let image = code.image().filter(|image| image.kind == ImageKind::File)?;
        let name = image.path.file_name()?.as_bytes();
        if name.windows(3).any(|part| part == b".so") && !has_pythons_name(&image.path) {
            return None;
        }
        let read = || {
            let input = ElfInput::of_reader(Arc::new(HeldFile(code.reader()?)), u64::MAX / 2);
            Build::of(&Elf::parse(input.with_read_limit()).ok()?)
        };
        let known = self.0.entry(code.key());
        known
            .or_insert_with(|| (Arc::downgrade(code), read()))
            .1
            .as_ref()
    }

    pub fn forget_unmapped(&mut self) {
        self.0.retain(|_, (code, _)| code.strong_count() > 0);
    }
}

struct HeldFile<'a>(&'a dyn ImageReader);

impl ReadAt for HeldFile<'_> {
    fn read_range(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size.min(MOST_BYTES) as usize];
        match self.0.read_code(Offset(offset), &mut bytes) as u64 == size {
            true => Ok(bytes),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}
