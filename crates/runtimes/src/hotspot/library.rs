//! The symbols of `libjvm.so` from which all else is found.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use elf::{Elf, ElfInput, string_at};
use foldhash::HashMap;
use object::elf::SHT_DYNSYM;

use super::Unsupported;
use crate::runtime::bias;
use crate::{Memory, Unreadable};

const EXPORT_PREFIX: &str = "gHotSpotVM";
/// `StubCodeDesc::_list`, which only a library that is not stripped names.
const STUB_LIST: &str = "_ZN12StubCodeDesc5_listE";

/// Whether a process that maps a file of this name may be a JVM. OpenJ9 has one too.
pub fn is_jvm_library(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "libjvm.so")
}

/// Addresses in one process.
#[derive(Clone, Debug, Default)]
pub struct Library {
    /// The exports that describe the vmStructs, without the prefix `gHotSpotVM`.
    pub exports: HashMap<String, u64>,
    /// The head of the list of stubs.
    pub stub_list: Option<u64>,
}

impl Library {
    /// The library in `file`, whose byte at `offset` is mapped at `start` as code.
    pub fn mapped(file: &File, start: u64, offset: u64) -> Result<Self, Unsupported> {
        let elf = ElfInput::of_file(file).and_then(Elf::parse);
        let elf = elf.or(Err(Unsupported::NoLibrary))?;
        let bias = bias(&elf.headers.segments, start, offset).ok_or(Unsupported::NotHotSpot)?;
        Ok(Self::linked(&elf)?.moved_by(bias))
    }

    pub(super) fn linked(elf: &Elf) -> Result<Self, Unsupported> {
        let symbols = elf.symbols(SHT_DYNSYM).or(Err(Unsupported::NoLibrary))?;
        let symbols = symbols.filter(|_| elf.headers.is_64);
        let symbols = symbols.ok_or(Unsupported::NotHotSpot)?;
        let exports = symbols.iter().filter_map(|symbol| {
            let name = string_at(&symbols.names, symbol.name);
            let name = str::from_utf8(name.strip_prefix(EXPORT_PREFIX.as_bytes())?).ok()?;
            Some((name.to_owned(), symbol.address))
        });
        let exports: HashMap<_, _> = exports.take(64).collect();
        if exports.is_empty() {
            return Err(Unsupported::NotHotSpot);
        }
        let [stub_list] = elf.addresses_of([STUB_LIST]);
        Ok(Self { exports, stub_list })
    }

    pub(crate) fn moved_by(&self, bias: u64) -> Self {
        let mut moved = self.clone();
        for address in moved.exports.values_mut().chain(&mut moved.stub_list) {
            *address = address.wrapping_add(bias);
        }
        moved
    }
}

/// A process's `mem` in `/proc`.
impl Memory for File {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unreadable> {
        self.read_exact_at(bytes, address).or(Err(Unreadable))
    }
}
