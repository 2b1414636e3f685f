//! The files in which functions are looked for. Each is opened and read once.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;

use elf::{Elf, ElfInput, GoTable};
use guard::RootedPath;
use profile::{Function, ImageKind};
use symbols::FunctionTable;

use crate::machine::native_set;
use crate::{Body, InstructionSet};

/// A file's device and inode.
pub(crate) type FileId = (u64, u64);

#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub path: RootedPath,
    /// A link in `/proc` to the very file that a process has mapped, even if it has been replaced.
    pub mapped: Option<PathBuf>,
}

impl From<RootedPath> for Location {
    fn from(path: RootedPath) -> Self {
        Self { path, mapped: None }
    }
}

pub(crate) struct OpenImage {
    pub id: FileId,
    pub file: File,
    /// The path is free of links.
    pub path: RootedPath,
    pub set: InstructionSet,
    described: profile::Image,
    functions: OnceCell<FunctionTable>,
    go: OnceCell<Option<GoTable>>,
}

#[derive(Default)]
pub(crate) struct OpenImages(HashMap<FileId, Option<Rc<OpenImage>>>);

impl OpenImages {
    /// `None` unless there is a program or a library with this machine's own kind of code.
    pub fn open(&mut self, location: &Location) -> Option<Rc<OpenImage>> {
        let mapped = location.mapped.as_ref().filter(|link| link.is_file());
        let (file, path) = match mapped.and_then(|link| File::open(link).ok()) {
            Some(file) => (file, location.path.clone()),
            None => {
                let target = location.path.follow().ok()?;
                (target.open().ok()?, target.place)
            }
        };
        let metadata = file.metadata().ok()?;
        let id = (metadata.dev(), metadata.ino());
        let read = || OpenImage::read(id, file, path).map(Rc::new);
        self.0.entry(id).or_insert_with(read).clone()
    }
}

impl OpenImage {
    fn read(id: FileId, file: File, path: RootedPath) -> Option<Self> {
        let set = parse(&file)
            .filter(Elf::has_code)
            .and_then(|elf| native_set(&elf))?;
        let (identity, _) = symbols::identify(&file).ok()?;
        Some(Self {
            set,
            described: profile::Image::new(&path.inside, ImageKind::File, identity),
            id,
            file,
            path,
            functions: OnceCell::new(),
            go: OnceCell::new(),
        })
    }

    pub fn elf(&self) -> Option<Elf<'_>> {
        parse(&self.file)
    }

    pub fn functions(&self) -> &FunctionTable {
        let read = || FunctionTable::of_file(&self.file, &self.described, &self.path.root);
        self.functions.get_or_init(read)
    }

    pub fn inlined_functions(&self) -> Vec<String> {
        symbols::inlined_functions(&self.described, &self.path.root)
    }

    /// A Go program can have functions in C as well.
    pub fn is_go(&self, function: &Function) -> bool {
        let table = self.go.get_or_init(|| GoTable::read(&self.elf()?).ok()?);
        (table.as_ref()).is_some_and(|table| table.function_at(function.address.0).is_some())
    }

    pub fn body(&self, function: &Function) -> Body {
        let code = ElfInput::of_file(&self.file)
            .and_then(|input| input.read(function.start.0, function.size));
        let code = code.unwrap_or_default();
        Body::read(self.set, &code, function.start.0, self.is_go(function))
    }
}

fn parse(file: &File) -> Option<Elf<'_>> {
    Elf::parse(ElfInput::of_file(file).ok()?).ok()
}
