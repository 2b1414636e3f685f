//! Empty libraries that export what an earlier release of glibc did.
//!
//! glibc keeps each version of each symbol for ever, and names it after the release that brought
//! it. So a later library tells what an earlier one had.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{LIBRARIES, Release, release_of};
use crate::architecture::Architecture;
use crate::process::RunCommand;

struct Export {
    /// Such as `GLIBC_2.2.5`.
    version: String,
    address: String,
    /// `None` for a function.
    data_size: Option<String>,
    is_weak: bool,
}

/// A library's symbols by name, each in the last version that it had in the release.
type Exports = BTreeMap<String, Export>;

/// Writes a stub into `out` for the loader and each of the [`LIBRARIES`] in `later`.
pub fn write(architecture: Architecture, release: Release, later: &Path, out: &Path) -> Result<()> {
    let mut libraries = BTreeMap::new();
    for name in LIBRARIES.into_iter().chain([architecture.loader()]) {
        libraries.insert(name, exports(&later.join(name), release)?);
    }
    // An old loader looks for a symbol only as far as the library that it was linked from, and
    // these moved to libc in 2.17.
    if release < [2, 17, 0] {
        let libc = libraries.entry("libc.so.6").or_default();
        let moved = Vec::from_iter(libc.extract_if(.., |name, _| name.starts_with("clock_")));
        libraries.entry("librt.so.1").or_default().extend(moved);
    }
    for (name, exports) in libraries {
        let [source, versions] = ["s", "map"].map(|end| out.join(format!("{name}.{end}")));
        fs::write(&source, assembly(&exports))?;
        fs::write(&versions, version_script(&exports))?;
        Command::new(architecture.tool("gcc"))
            .args(["-shared", "-nostdlib", "-Wl,-z,noexecstack"])
            .arg(format!("-Wl,-soname,{name}"))
            .args(["-Xlinker", "--version-script", "-Xlinker"])
            .args([&versions, &source])
            .arg("-o")
            .arg(out.join(name))
            .run()?;
    }
    Ok(())
}

fn exports(library: &Path, release: Release) -> Result<Exports> {
    let mut readelf = Command::new("readelf");
    let table = readelf.args(["--wide", "--dyn-syms"]).arg(library).read()?;
    let mut all = Vec::from_iter(table.lines().filter_map(export));
    all.retain(|(_, export)| release_of(&export.version).is_some_and(|since| since <= release));
    all.sort_by_key(|(_, export)| release_of(&export.version));
    let mut exports = Exports::new();
    exports.extend(all);
    Ok(exports)
}

/// Reads a line of readelf's table. That of an import ends in a number, and gives `None`.
fn export(line: &str) -> Option<(String, Export)> {
    let words = Vec::from_iter(line.split_whitespace());
    let [_, address, size, kind, binding, .., symbol] = words[..] else {
        return None;
    };
    let (name, version) = symbol.split_once('@')?;
    let export = Export {
        version: version.trim_start_matches('@').to_owned(),
        address: address.to_owned(),
        data_size: (kind == "OBJECT").then(|| size.to_owned()),
        is_weak: binding == "WEAK",
    };
    Some((name.to_owned(), export))
}

/// A program gets a copy of each variable that it uses, so their sizes and aliases are kept.
fn assembly(exports: &Exports) -> String {
    let mut sorted = Vec::from_iter(exports);
    sorted.sort_by_key(|(_, export)| &export.address);
    let mut text = String::new();
    for aliases in sorted.chunk_by(|(_, one), (_, other)| one.address == other.address) {
        let (section, kind, size) = match &aliases[0].1.data_size {
            Some(size) => (".data", "object", size.as_str()),
            None => (".text", "function", "4"),
        };
        text += &format!("{section}\n.balign 16\n");
        for (name, export) in aliases {
            let binding = if export.is_weak { "weak" } else { "globl" };
            text += &format!(".{binding} {name}\n.type {name}, %{kind}\n");
            text += &format!(".size {name}, {size}\n{name}:\n");
        }
        text += &format!(".zero {size}\n");
    }
    text
}

fn version_script(exports: &Exports) -> String {
    let mut versions = BTreeMap::<_, String>::new();
    for (name, export) in exports {
        *versions.entry(&export.version).or_default() += &format!("  {name};\n");
    }
    let nodes = versions.into_iter();
    let nodes = nodes.map(|(version, names)| format!("{version} {{\n{names}}};\n"));
    nodes.collect()
}
