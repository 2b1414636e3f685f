//! Build-ids: how they are written, and where the files that they name are installed.

use std::path::{Path, PathBuf};

pub(crate) const DEBUG_DIRECTORY: &str = "/usr/lib/debug";

pub(crate) fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Where distributions install the debug file with the build-id `id`.
pub(crate) fn debug_path(id: &[u8]) -> PathBuf {
    id_path(DEBUG_DIRECTORY, id, ".debug")
}

/// The entry for `id` in the `.build-id` directory below `top`.
pub(crate) fn id_path(top: &str, id: &[u8], suffix: &str) -> PathBuf {
    let (first, rest) = id.split_at(id.len().min(1));
    format!("{top}/.build-id/{}/{}{suffix}", hex(first), hex(rest)).into()
}

/// The build-id in a file of ELF notes, as `/sys` has for the kernel and for each module.
pub(crate) fn in_notes_file(path: &Path) -> Option<Vec<u8>> {
    elf::build_id_in(&std::fs::read(path).ok()?, object::Endianness::default())
}
