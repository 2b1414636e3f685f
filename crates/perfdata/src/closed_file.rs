//! A binary that is opened only while it is read, so that any number of them can be imported.
//!
//! operf holds its files open instead, because it reads them while their programs come and go.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use profile::{Function, Image, ImageKind, Offset};
use symbols::{FunctionTable, Problem};
use unwind::{Backing, CallFrameTable, Code, ImageBytes, ImageReader};

use crate::clock::{self, WallTime};
use crate::format::open_regular;

pub struct ClosedFile {
    /// The image's own path, or that of its copy in perf's cache.
    location: PathBuf,
    pub image: Image,
    version: (u64, WallTime),
    functions: OnceLock<Functions>,
}

#[derive(Default)]
struct Functions {
    table: FunctionTable,
    failure: Option<String>,
}

/// Tells a file from one that has since replaced or overwritten it.
fn version(file: &Metadata) -> (u64, WallTime) {
    (file.ino(), clock::modified(file))
}

fn lack_of_names(problem: &Problem) -> String {
    let text = problem.notice().text();
    let cause = text.trim_end_matches('.');
    format!("may lack names: {cause}")
}

impl ClosedFile {
    /// The file at `location`, as the image that was mapped from `path`.
    pub fn identify(location: &Path, path: &Path) -> io::Result<Self> {
        let file = open_regular(location)?;
        let version = version(&file.metadata()?);
        let (identity, mtime) = symbols::identify(&file)?;
        Ok(Self {
            location: location.to_owned(),
            image: Image {
                mtime,
                ..Image::new(path, ImageKind::File, identity)
            },
            version,
            functions: OnceLock::new(),
        })
    }

    pub fn into_code(self, pid: u32) -> Arc<Code> {
        let backing = Backing::Image(self.image.clone(), ImageBytes::Unavailable);
        Code::new(backing, pid, Some(Arc::new(self)))
    }

    fn read<T>(&self, read: impl FnOnce(File) -> T) -> io::Result<T> {
        let value = read(open_regular(&self.location)?);
        match version(&self.location.metadata()?) == self.version {
            true => Ok(value),
            false => Err(io::Error::other("it was overwritten during the import")),
        }
    }

    fn functions(&self) -> &Functions {
        self.functions.get_or_init(|| {
            match self.read(|file| FunctionTable::of_file(&file, &self.image, Path::new("/"))) {
                Ok(table) => Functions {
                    failure: table.problem().map(lack_of_names),
                    table,
                },
                Err(error) => Functions {
                    failure: Some(format!("has no names: {error}")),
                    ..Functions::default()
                },
            }
        })
    }
}

impl std::fmt::Debug for ClosedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.location.fmt(f)
    }
}

impl ImageReader for ClosedFile {
    fn call_frames(&self) -> Arc<CallFrameTable> {
        let table = self.read(|file| CallFrameTable::load(&ImageBytes::Open(file)));
        Arc::new(table.unwrap_or_default())
    }

    fn function_at(&self, offset: Offset) -> Option<Function> {
        self.functions().table.at(offset)
    }

    fn failure(&self) -> Option<&str> {
        self.functions().failure.as_deref()
    }

    fn debug_call_frames(&self) -> Option<CallFrameTable> {
        let (root, read) = (Path::new("/"), CallFrameTable::of_debug_file);
        let table = self.read(|file| symbols::read_debug_file(&file, &self.image, root, read));
        table.ok().flatten()
    }

    fn read_code(&self, offset: Offset, bytes: &mut [u8]) -> usize {
        let len = self.read(|file| file.read_at(bytes, offset.0));
        len.flatten().unwrap_or(0)
    }
}
