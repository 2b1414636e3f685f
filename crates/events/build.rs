//! Compiles every table under `events/` into the crate.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

#[allow(clippy::disallowed_methods, reason = "it writes in cargo's directory")]
fn main() -> io::Result<()> {
    let root = Path::new("../../events").canonicalize()?;
    println!("cargo::rerun-if-changed={}", root.display());
    let mut tables: Vec<PathBuf> = Vec::new();
    for architecture in fs::read_dir(&root)? {
        let architecture = architecture?.path();
        if architecture.is_dir() {
            for file in fs::read_dir(architecture)? {
                tables.push(file?.path());
            }
        }
    }
    tables.retain(|path| path.extension().is_some_and(|end| end == "events"));
    tables.sort();

    let mut entries = String::new();
    for path in &tables {
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        writeln!(entries, "({name:?}, include_str!({path:?})),").unwrap();
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(out.join("tables.rs"), format!("&[{entries}]"))
}
