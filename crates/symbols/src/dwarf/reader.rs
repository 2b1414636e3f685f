//! How gimli reads the bytes of a section.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::mapped::StableBytes;

pub(super) type Reader = gimli::EndianReader<gimli::RunTimeEndian, StableBytes>;
pub(super) type Dwarf = gimli::Dwarf<Reader>;

pub(super) fn as_path(name: &Reader) -> &Path {
    Path::new(OsStr::from_bytes(name.bytes()))
}
