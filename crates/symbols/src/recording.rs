//! What the recorder learns from a binary. Only [`inlined_functions`] reads DWARF.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use elf::{Elf, ElfInput};
use guard::RootedPath;
use profile::{Function, Identity, Image, ImageKind, Offset};

use crate::address_map::AddressMap;
use crate::dwarf::DebugInfo;
use crate::locate::Finder;
use crate::table::{CodeKind, SymbolTable};
use crate::{Problem, Rules};

/// The identity of a regular file, and its modification time in seconds.
pub fn identify(file: &File) -> io::Result<(Identity, u64)> {
    inspect(file).map(|found| (found.identity, found.mtime))
}

/// The identity of the vDSO.
pub fn identify_bytes(elf: &[u8]) -> Identity {
    let elf = Elf::parse(ElfInput::of_bytes(elf.to_vec()));
    let id = elf.ok().and_then(|elf| elf.headers.build_id);
    id.map_or(Identity::Unavailable, Identity::BuildId)
}

/// Gives `read` the debug file of `file`, which is sought as for [`FunctionTable::of_file`].
pub fn read_debug_file<T>(
    file: &File,
    image: &Image,
    root: &Path,
    read: impl FnOnce(&Elf) -> T,
) -> Option<T> {
    let Inspected { identity, elf, .. } = inspect(file).ok()?;
    let location = RootedPath::new(root, &image.path);
    let debug =
        Finder::for_recording(&location.root).debug_file(&location, Some(&elf?), &identity)?;
    Some(read(&debug.file.elf))
}

/// The functions of which `image` has inlined copies, not demangled. There are none without DWARF.
pub fn inlined_functions(image: &Image, root: &Path) -> Vec<String> {
    let (location, finder) = (
        RootedPath::new(root, &image.path),
        Finder::for_recording(root),
    );
    let binary = finder.open(&location).ok();
    let binary = binary.filter(|binary| binary.has_identity(&image.identity));
    let holder = match binary {
        Some(binary) if binary.elf.has_dwarf() => Some(binary),
        _ => {
            let elf = binary.as_ref().map(|binary| &binary.elf);
            (finder.debug_file(&location, elf, &image.identity)).map(|debug| debug.file)
        }
    };
    let names = |holder| DebugInfo::new(&holder, location, finder).inlined_functions();
    holder.map(names).unwrap_or_default()
}

struct Inspected<'a> {
    identity: Identity,
    mtime: u64,
    /// `None` if the file is not an ELF file.
    elf: Option<Elf<'a>>,
}

fn inspect(file: &File) -> io::Result<Inspected<'_>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (size, mtime) = (metadata.len(), metadata.mtime().try_into().unwrap_or(0));
    let elf = Elf::parse(ElfInput::of_file(file)?).ok();
    let id = elf.as_ref().and_then(|elf| elf.headers.build_id.clone());
    let identity = id.map_or(Identity::SizeAndTime { size, mtime }, Identity::BuildId);
    Ok(Inspected {
        identity,
        mtime,
        elf,
    })
}

/// The functions of one image. It holds no file open.
#[derive(Default)]
pub struct FunctionTable {
    table: Option<SymbolTable>,
    problem: Option<Problem>,
}

impl FunctionTable {
    /// Reads the functions of `file`. There are none if it has been overwritten since `image` was
    /// identified. Debug files are sought below `root`, the root directory of a process that mapped
    /// it, and then on this machine.
    pub fn of_file(file: &File, image: &Image, root: &Path) -> Self {
        let Ok(Inspected {
            identity,
            elf: Some(elf),
            ..
        }) = inspect(file)
        else {
            return Self::default();
        };
        let table = Self::of_elf(&elf, &RootedPath::new(root, &image.path), &identity);
        // Checked afterwards too, because it may have been overwritten while it was read.
        let is_same = |identity| image.identity == identity;
        if is_same(identity) && identify(file).is_ok_and(|(identity, _)| is_same(identity)) {
            table
        } else {
            Self::default()
        }
    }

    /// Reads the functions of the vDSO.
    pub fn of_bytes(vdso: &[u8]) -> Self {
        let Ok(elf) = Elf::parse(ElfInput::of_bytes(vdso.to_vec())) else {
            return Self::default();
        };
        let mut functions = Self::of_elf(
            &elf,
            &RootedPath::new("/", Image::VDSO),
            &identify_bytes(vdso),
        );
        if let Some(table) = &mut functions.table {
            table.name_jump_targets(&elf);
        }
        functions
    }

    fn of_elf(elf: &Elf, location: &RootedPath, identity: &Identity) -> Self {
        let finder = Finder::for_recording(&location.root);
        let find = || finder.debug_file(location, Some(elf), identity);
        let debug = (!elf.has_symtab()).then(find).flatten();
        let debug = debug.as_ref().map(|debug| &debug.file.elf);
        let address_map = AddressMap::new(&ImageKind::File, elf);
        Self {
            table: address_map.map(|map| SymbolTable::new(elf, debug, map, Rules::Full)),
            problem: finder.log.problems().into_iter().next(),
        }
    }

    /// Why the names in a debug file may be missing: it is damaged, it changed while it was being
    /// read, or no descriptor was left to look for it.
    pub fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }

    pub fn at(&self, offset: Offset) -> Option<Function> {
        self.table.as_ref()?.at(offset)
    }

    pub fn kind_at(&self, offset: Offset) -> Option<CodeKind> {
        self.table.as_ref()?.kind_at(offset)
    }

    /// Each name as the file has it, with its offset. Aliases have one offset.
    pub fn names(&self) -> impl Iterator<Item = (String, Offset, CodeKind)> {
        self.table.iter().flat_map(SymbolTable::names)
    }
}
