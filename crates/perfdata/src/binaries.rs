//! The file behind each mapping. A file is used only if it is the one that perf saw.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use linux_perf_data::PerfFile;
use profile::{Identity, Image, ImageKind};
use record::{Backing, Code, Contents, FileId, Mapped, MappedKind};

/// A name, with a build-id or else an inode.
type Key = (Vec<u8>, Option<Vec<u8>>, Option<u64>);

pub struct Binaries {
    /// Those that perf noted when it finished, by the name in the mapping.
    build_ids: HashMap<Vec<u8>, Vec<u8>>,
    /// When the recording ended.
    written: SystemTime,
    known: HashMap<Key, Arc<Code>>,
}

impl Binaries {
    pub fn new(header: &PerfFile, written: SystemTime) -> Result<Self> {
        let images = header.build_ids()?.into_values();
        Ok(Self {
            build_ids: images.map(|image| (image.path, image.build_id)).collect(),
            written,
            known: HashMap::new(),
        })
    }

    pub fn build_id(&self, mapped: &Mapped) -> Option<Vec<u8>> {
        match mapped.id {
            FileId::BuildId(id) => Some(id.to_vec()),
            _ => self.build_ids.get(mapped.name).cloned(),
        }
    }

    pub fn code(&mut self, mapped: &Mapped) -> Arc<Code> {
        // perf notes only the vDSO of 64-bit processes under this name.
        let is_other_vdso = mapped.kind() == MappedKind::Vdso && mapped.end.0 <= 1 << 32;
        let id = self.build_id(mapped).filter(|_| !is_other_vdso);
        let path = match mapped.kind() {
            MappedKind::File(path) => Some(path),
            MappedKind::Memory(path) if id.is_some() => Some(path),
            MappedKind::Vdso => None,
            MappedKind::Memory(_) | MappedKind::Anonymous => return mapped.anonymous(),
        };
        let inode = match mapped.id {
            FileId::Inode { number, .. } if id.is_none() => Some(number),
            _ => None,
        };
        let known = self.known.entry((mapped.name.to_vec(), id.clone(), inode));
        let code = known.or_insert_with(|| {
            let backing = match (path, id) {
                (None, id) => vdso(id),
                (Some(path), Some(id)) => by_build_id(path, id),
                (Some(path), None) => by_inode(path, inode, self.written),
            };
            Code::new(backing, mapped.pid)
        });
        code.clone()
    }
}

/// perf's own copy of what had the build-id `id`. `kind` is `elf`, `vdso` or `kallsyms`.
pub fn cached(id: &[u8], kind: &str) -> Option<PathBuf> {
    let default = || Some(std::env::home_dir()?.join(".debug"));
    let cache = std::env::var_os("PERF_BUILDID_DIR")
        .map(PathBuf::from)
        .or_else(default)?;
    let digits: Vec<_> = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = digits.split_first()?;
    let entry = cache.join(".build-id").join(first).join(rest.concat());
    // Before Linux 4.8 the entry was the file itself.
    [entry.join(kind), entry]
        .into_iter()
        .find(|path| path.is_file())
}

fn identified(place: &Path, path: &Path) -> Option<(Image, File)> {
    let file = File::open(Some(place).filter(|place| place.is_file())?).ok()?;
    let (identity, mtime) = symbols::identify(&file).ok()?;
    Some((
        Image {
            mtime,
            ..Image::new(path, ImageKind::File, identity)
        },
        file,
    ))
}

fn backing(found: Option<(Image, File)>, path: &Path, otherwise: Identity) -> Backing {
    match found {
        Some((image, file)) => Backing::Image(image, Contents::Open(file)),
        None => Backing::Image(
            Image::new(path, ImageKind::File, otherwise),
            Contents::Unavailable,
        ),
    }
}

fn by_build_id(path: &Path, id: Vec<u8>) -> Backing {
    let places = [Some(path.to_owned()), cached(&id, "elf")];
    let identity = Identity::BuildId(id);
    let mut files = places
        .iter()
        .flatten()
        .filter_map(|place| identified(place, path));
    backing(
        files.find(|(image, _)| image.identity == identity),
        path,
        identity,
    )
}

/// Without a build-id, a file is certain only if it is the same inode and has not been written
/// since. Any other is left to the report, which warns that it cannot check it.
fn by_inode(path: &Path, inode: Option<u64>, written: SystemTime) -> Backing {
    let is_same = path.metadata().is_ok_and(|file| {
        Some(file.ino()) == inode && file.modified().is_ok_and(|time| time <= written)
    });
    let found = is_same.then(|| identified(path, path)).flatten();
    backing(found, path, Identity::Unrecorded)
}

fn vdso(id: Option<Vec<u8>>) -> Backing {
    let bytes = id
        .as_ref()
        .and_then(|id| std::fs::read(cached(id, "vdso")?).ok());
    let identity = id.map_or(Identity::Unavailable, Identity::BuildId);
    let bytes = bytes.filter(|bytes| symbols::identify_bytes(bytes) == identity);
    let image = Image::new(Image::VDSO, ImageKind::Vdso, identity);
    Backing::Image(image, bytes.map_or(Contents::Unavailable, Contents::Bytes))
}
