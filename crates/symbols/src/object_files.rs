//! The binary and the debug file of one image, and what has been read from them so far.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use elf::Elf;
use guard::RootedPath;
use instructions::InstructionSet;
use object::{Architecture, elf as abi};
use profile::{Identity, Image, ImageKind, LinkAddr};
use tempfile::TempPath;

use crate::address_map::AddressMap;
use crate::descriptors;
use crate::dwarf::DebugInfo;
use crate::go::GoLines;
use crate::jit::COARSE_LINES;
use crate::locate::{Finder, FoundFile, Locator};
use crate::table::{Holder, SymbolTable};
use crate::unnamed::UnnamedFunctions;
use crate::{Problem, Rules};

/// A file that holds an image's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    /// The path on this machine. A compressed file is unpacked to a copy, which lasts as long as
    /// the [`ImageSymbols`](crate::ImageSymbols).
    pub path: PathBuf,
    /// The size of an address in bytes.
    pub address_size: u8,
    pub big_endian: bool,
    pub architecture: Architecture,
}

impl Binary {
    /// `None` if the binary's code cannot be decoded.
    pub fn instruction_set(&self) -> Option<InstructionSet> {
        Some(match (self.architecture, self.big_endian) {
            (Architecture::X86_64, _) => InstructionSet::X86_64,
            (Architecture::Aarch64, _) => InstructionSet::Aarch64,
            (Architecture::PowerPc64, true) => InstructionSet::Ppc64,
            (Architecture::PowerPc64, false) => InstructionSet::Ppc64le,
            (Architecture::S390x, _) => InstructionSet::S390x,
            _ => return None,
        })
    }
}

pub(crate) struct ObjectFiles {
    pub binary: Result<FoundFile, Problem>,
    debug: Option<FoundFile>,
    /// `None` if neither file was found, or if they contradict the stored functions.
    pub address_map: Option<AddressMap>,
    location: RootedPath,
    finder: Finder,
    rules: Rules,
    table: OnceLock<Option<SymbolTable>>,
    unnamed: OnceLock<Option<UnnamedFunctions>>,
    debug_info: OnceLock<Option<DebugInfo>>,
    go_lines: OnceLock<Option<GoLines>>,
    described: OnceLock<Option<Described>>,
}

struct Described {
    binary: Binary,
    /// The unpacked copy of a compressed file, which is deleted when this is dropped.
    _copy: Option<TempPath>,
}

impl ObjectFiles {
    pub fn find(image: &Image, locator: &Locator, rules: Rules) -> Self {
        let finder = locator.finder(image);
        let binary = locator.binary(image, &finder);
        let location = locator.location_of(image, binary.as_ref().ok());
        let elf = binary.as_ref().ok().map(|binary| &binary.elf);
        let debug = match elf {
            Some(elf) if elf.has_dwarf() && elf.has_symtab() => None,
            _ => finder.debug_file(&location, elf, &image.identity),
        };
        let debug = debug.map(|debug| debug.file);
        let mut files = elf.into_iter().chain(debug.as_ref().map(|file| &file.elf));
        let address_map = files.find_map(|elf| AddressMap::new(&image.kind, elf));
        Self {
            address_map: address_map
                .filter(|address_map| agrees_with_recording(address_map, image)),
            binary,
            debug,
            location,
            finder,
            rules,
            table: OnceLock::new(),
            unnamed: OnceLock::new(),
            debug_info: OnceLock::new(),
            go_lines: OnceLock::new(),
            described: OnceLock::new(),
        }
    }

    /// The binary and then the debug file, as far as they were found.
    fn found(&self) -> impl Iterator<Item = &FoundFile> {
        self.binary.iter().chain(&self.debug)
    }

    pub fn table(&self) -> Option<&SymbolTable> {
        let table = self.table.get_or_init(|| {
            let mut files = self.found().map(|file| &file.elf);
            let address_map = self.address_map.clone()?;
            Some(SymbolTable::new(
                files.next()?,
                files.next(),
                address_map,
                self.rules,
            ))
        });
        table.as_ref()
    }

    pub fn unnamed(&self) -> Option<&UnnamedFunctions> {
        let unnamed = self.unnamed.get_or_init(|| {
            let binary = &self.binary.as_ref().ok()?.elf;
            Some(UnnamedFunctions::read(binary, self.address_map.clone()?))
        });
        unnamed.as_ref()
    }

    /// Why files, or parts of them, could not be read so far. A file gets only its first cause.
    pub fn read_problems(&self) -> Vec<Problem> {
        let log = &self.finder.log;
        if let Some(Some(debug_info)) = self.debug_info.get()
            && let Some((holder, cause)) = self.dwarf_holder().zip(debug_info.fault())
        {
            log.note(holder.location.path(), cause.to_owned());
        }
        if let Some(Some(table)) = self.table.get()
            && let Some(fault) = &table.fault
            && let Some(file) = match fault.file {
                // A debug file stands in for a binary that was not found.
                Holder::Binary => self.found().next(),
                Holder::DebugFile => self.debug.as_ref(),
            }
        {
            log.note(file.location.path(), fault.cause.clone());
        }
        log.problems()
    }

    /// Whether lines or inlined functions were asked of a `PID.jo` that marks them as coarse.
    pub fn gave_coarse_lines(&self) -> bool {
        let is_marked = |file: &FoundFile| file.elf.section(COARSE_LINES).is_some();
        self.debug_info.get().is_some() && self.found().any(is_marked)
    }

    pub fn dwarf_holder(&self) -> Option<&FoundFile> {
        self.found().find(|file| file.elf.has_dwarf())
    }

    pub fn debug_info(&self) -> Option<&DebugInfo> {
        let debug_info = self.debug_info.get_or_init(|| {
            let (location, finder) = (self.location.clone(), self.finder.clone());
            Some(DebugInfo::new(self.dwarf_holder()?, location, finder))
        });
        debug_info.as_ref()
    }

    /// The lines of a Go program that has no DWARF.
    pub fn go_lines(&self) -> Option<&GoLines> {
        self.dwarf_holder().is_none().then(|| self.go_table())?
    }

    /// The table that every Go program has. It names functions as Go's compiler does.
    pub fn go_table(&self) -> Option<&GoLines> {
        let lines = self.go_lines.get_or_init(|| {
            let binary = self
                .binary
                .as_ref()
                .ok()
                .filter(|_| self.rules == Rules::Full)?;
            GoLines::read(binary, &self.finder.log)
        });
        lines.as_ref()
    }

    /// The file that has the machine code. A kernel's or a module's debug file often has it too.
    fn code_holder(&self) -> Option<&FoundFile> {
        self.found().find(|file| file.elf.has_code())
    }

    pub fn code(&self, address: LinkAddr, size: u64) -> Option<Vec<u8>> {
        let elf = &self.code_holder()?.elf;
        let offset = AddressMap::of_file(elf).offset_of(address)?;
        elf.input.read(offset.0, size).ok().map(Vec::from)
    }

    pub fn describe(&self) -> Option<&Binary> {
        let described = self.described.get_or_init(|| {
            let FoundFile { location, elf, .. } = self.code_holder()?;
            let mut copy = None;
            if elf.is_unpacked {
                let note = |error| self.finder.log.note_unreadable(location.path(), &error);
                copy = Some(temporary_copy(elf).map_err(note).ok()?);
            }
            let binary = Binary {
                path: copy.as_deref().map_or_else(|| location.path(), Into::into),
                address_size: elf.address_size(),
                big_endian: elf.is_big_endian(),
                architecture: architecture(elf.headers.machine),
            };
            Some(Described {
                binary,
                _copy: copy,
            })
        });
        described.as_ref().map(|described| &described.binary)
    }

    /// Checks that the path which [`describe`](Self::describe) gives still has the same bytes.
    pub fn check_described(&self) -> Result<(), Problem> {
        let holder = self.code_holder().filter(|file| !file.elf.is_unpacked);
        holder.map_or(Ok(()), |holder| holder.file.check_path())
    }
}

fn temporary_copy(elf: &Elf) -> io::Result<TempPath> {
    let contents = elf.input.read(0, elf.input.size())?;
    descriptors::using(|| {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&contents)?;
        Ok(file.into_temp_path())
    })
}

/// Tools such as patchelf and prelink move a binary's code and keep its build-id.
fn agrees_with_recording(address_map: &AddressMap, image: &Image) -> bool {
    let mut functions = image.functions.iter();
    image.kind != ImageKind::File
        || image.identity == Identity::Unrecorded
        || functions
            .all(|function| address_map.address_of(function.start) == Some(function.address))
}

fn architecture(machine: abi::Machine) -> Architecture {
    match machine {
        abi::EM_X86_64 => Architecture::X86_64,
        abi::EM_386 => Architecture::I386,
        abi::EM_AARCH64 => Architecture::Aarch64,
        abi::EM_ARM => Architecture::Arm,
        abi::EM_PPC64 => Architecture::PowerPc64,
        abi::EM_PPC => Architecture::PowerPc,
        abi::EM_S390 => Architecture::S390x,
        _ => Architecture::Unknown,
    }
}
