//! perf's cache of the binaries that it has recorded, by their build-ids.

use std::path::PathBuf;

/// perf's own copy of what had the build-id `id`. `kind` is `elf`, `vdso` or `kallsyms`.
pub fn find(id: &[u8], kind: &str) -> Option<PathBuf> {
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
