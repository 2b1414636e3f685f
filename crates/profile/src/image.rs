//! Images: the executables, libraries, kernels and anonymous regions that samples fall in.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::ops::Bound::{Excluded, Unbounded};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{LinkAddr, Offset, RuntimeAddr};

/// An index into [`Profile::images`](crate::Profile::images).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Python,
    Java,
}

/// What an image is, and so what its offsets are measured from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    /// An executable or a shared library. Offsets are file offsets.
    File,
    /// A kernel ELF file. Offsets are from the start of its `.text`.
    Vmlinux,
    /// The kernel as named by `/proc/kallsyms`, which is the path. Offsets are from `_stext`.
    Kallsyms,
    /// A module, with the path `/NAME`. Offsets are from the start of its `.text`.
    Module,
    /// Kernel code without names, with the path `/no-vmlinux`. Offsets mean nothing.
    NoVmlinux,
    /// The vDSO of all processes, with the path `[vdso]`. Offsets are from its start.
    Vdso,
    /// Memory with no file, whose path is its display name. Offsets are from `start`.
    Anonymous {
        /// `anon`, or the kernel's name for the region, such as `[heap]`.
        label: String,
        tgid: u32,
        start: RuntimeAddr,
        /// The last byte of the region.
        last: RuntimeAddr,
    },
    /// One process's compiled code; the path ends in `TGID.jo`. Offsets are addresses in that
    /// file: the run-time address, unless other code had the address first.
    Jit { tgid: u32 },
    /// A source file that an interpreter ran. See [`SourceFrame`](crate::SourceFrame).
    Source(Language),
}

/// How to tell the sampled file from another one at the same path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    BuildId(Vec<u8>),
    /// For a file without a build-id; `mtime` is in whole seconds, which archives keep.
    SizeAndTime {
        size: u64,
        mtime: u64,
    },
    /// None was stored, as in OProfile's sample tree: whatever is at the path has to do.
    Unrecorded,
    /// The file was gone before it could be read: nothing at the path can be trusted.
    Unavailable,
}

impl Identity {
    /// The identity of a file that has no build-id.
    pub fn of_metadata(file: &Metadata) -> Self {
        let (size, mtime) = (file.size(), file.mtime().try_into().unwrap_or(0));
        Self::SizeAndTime { size, mtime }
    }
}

/// Where to look for an image's files. The reader of a session sets it; it is not stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Whereabouts {
    /// At its path on this machine.
    #[default]
    Host,
    /// At its path below this directory, and never outside it.
    Archive(PathBuf),
    /// In this very file, which is part of the session.
    InSession(PathBuf),
}

/// A function that was sampled, as it was named at the time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub start: Offset,
    pub size: u64,
    /// What reports print as its address.
    pub address: LinkAddr,
    /// The name as in the symbol table, not demangled.
    pub name: String,
}

/// A function's `name` as other architectures have it. On big-endian ppc64 a dot before the name
/// tells the code from the function's descriptor.
pub fn without_dot(name: &str) -> &str {
    name.strip_prefix('.').unwrap_or(name)
}

/// A frame that is not part of a profile yet: its image, its offset there, and its function if
/// that is known.
pub type NamedFrame = (Image, Offset, Option<Function>);

/// An image's sampled functions. They do not overlap. Clones share them until one changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Functions(Arc<BTreeMap<Offset, Function>>);

impl Functions {
    /// Adds `function`, unless one with its start is known.
    pub fn insert(&mut self, function: Function) {
        Arc::make_mut(&mut self.0)
            .entry(function.start)
            .or_insert(function);
    }

    /// Like [`insert`](Self::insert) for each, and quickest if they are in ascending order.
    pub fn add_all(&mut self, functions: Vec<Function>) {
        if self.is_empty() && functions.is_sorted_by(|a, b| a.start < b.start) {
            self.0 = Arc::new(functions.into_iter().map(|f| (f.start, f)).collect());
        } else {
            functions.into_iter().for_each(|f| self.insert(f));
        }
    }

    pub fn at(&self, offset: Offset) -> Option<&Function> {
        let (_, function) = self.0.range(..=offset).next_back()?;
        (offset.0 - function.start.0 < function.size).then_some(function)
    }

    /// The start of the first function that begins after `offset`.
    pub fn start_after(&self, offset: Offset) -> Option<Offset> {
        let (&start, _) = self.0.range((Excluded(offset), Unbounded)).next()?;
        Some(start)
    }

    /// In ascending order of their starts.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Function> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(crate) type ImageKey = (PathBuf, ImageKind, Identity, Option<Whereabouts>);

/// Code that samples fall in. Two images are the same if path, kind and identity agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The path that the process saw.
    pub path: PathBuf,
    pub kind: ImageKind,
    pub identity: Identity,
    /// The file's modification time in seconds, or 0 if it is unknown.
    pub mtime: u64,
    pub whereabouts: Whereabouts,
    pub functions: Functions,
}

impl Image {
    pub const KALLSYMS: &str = "/proc/kallsyms";
    pub const NO_VMLINUX: &str = "/no-vmlinux";
    pub const VDSO: &str = "[vdso]";

    pub fn new(path: impl AsRef<Path>, kind: ImageKind, identity: Identity) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            kind,
            identity,
            mtime: 0,
            whereabouts: Whereabouts::Host,
            functions: Functions::default(),
        }
    }

    pub fn no_vmlinux() -> Self {
        Self::new(Self::NO_VMLINUX, ImageKind::NoVmlinux, Identity::Unrecorded)
    }

    pub fn anonymous(label: &str, tgid: u32, start: RuntimeAddr, last: RuntimeAddr) -> Self {
        let name = format!("{label} (tgid:{tgid} range:{:#x}-{:#x})", start.0, last.0);
        let label = label.to_owned();
        let kind = ImageKind::Anonymous {
            label,
            tgid,
            start,
            last,
        };
        Self::new(name, kind, Identity::Unrecorded)
    }

    /// What makes two images the same. Without an identity, that includes where the file is,
    /// because the files at one path in two archives may well differ.
    pub(crate) fn key(&self) -> ImageKey {
        let has_file = !matches!(
            self.kind,
            ImageKind::NoVmlinux | ImageKind::Anonymous { .. }
        );
        let place =
            (has_file && self.identity == Identity::Unrecorded).then_some(&self.whereabouts);
        (
            self.path.clone(),
            self.kind.clone(),
            self.identity.clone(),
            place.cloned(),
        )
    }

    /// Adds the time and the functions of `same`, another description of this image.
    pub(crate) fn learn_from(&mut self, same: &Self) {
        // The first sighting may have come too late to read the file.
        if self.mtime == 0 {
            self.mtime = same.mtime;
        }
        if !same.functions.is_empty() {
            let known = Arc::make_mut(&mut self.functions.0);
            for function in same.functions.iter() {
                (known.entry(function.start)).or_insert_with(|| function.clone());
            }
        }
    }

    /// The language of a source file.
    pub fn language(&self) -> Option<Language> {
        match self.kind {
            ImageKind::Source(language) => Some(language),
            _ => None,
        }
    }

    pub fn is_kernel(&self) -> bool {
        use ImageKind::{Kallsyms, Module, NoVmlinux, Vmlinux};
        matches!(self.kind, Vmlinux | Kallsyms | Module | NoVmlinux)
    }
}
