//! CPython 2.7 and 3.6 to 3.14, read from outside.

mod build;
mod code;
mod frames;
mod layout;
mod lines;
mod threads;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use elf::Elf;
use profile::has_pythons_name;

use crate::{Frames, Runtime};

pub use frames::FrameReader;
pub use layout::{Layout, Version};

pub struct CPython;

impl Runtime for CPython {
    fn language(&self) -> &'static str {
        "Python"
    }

    /// A program of any name can have CPython linked into it. Other libraries are not looked at.
    fn may_be_in(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_bytes();
        !name.windows(3).any(|part| part == b".so") || has_pythons_name(path)
    }

    fn find_in(&self, elf: &Elf) -> Option<Frames> {
        let found = build::find(elf)?.map_err(|cause| cause.to_string());
        Some(Frames::OnHeap(found.map(Arc::new)))
    }
}
