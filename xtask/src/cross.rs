//! Building for each architecture, on an x86-64 machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::architecture::Architecture;
use crate::download;
use crate::process::RunCommand;

pub const STATIC: &str = "-Ctarget-feature=+crt-static";

/// Sets the environment of a command that is or runs Cargo, to build into `target/cross`.
/// The standard library is built from source unless rustup has installed it.
pub fn configure(architecture: Architecture, command: &mut Command, rustflags: &str) -> Result<()> {
    command
        .env("CARGO_TARGET_DIR", crate::cross_directory())
        .env("CARGO_BUILD_TARGET", architecture.target())
        .env(architecture.variable("LINKER"), architecture.tool("gcc"))
        .env(architecture.variable("RUSTFLAGS"), rustflags)
        .env_remove("RUSTFLAGS");
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--print",
        "target-libdir",
        "--target",
        &architecture.target(),
    ]);
    if !Path::new(rustc.read()?.trim()).exists() {
        command
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_UNSTABLE_BUILD_STD", "std")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", standard_library_source()?);
    }
    Ok(())
}

fn standard_library_source() -> Result<PathBuf> {
    let version = Command::new("rustc").arg("--version").read()?;
    let version = version.split(' ').nth(1).unwrap_or_default();
    Ok(download::conda("rust-src", version)?.join("lib/rustlib/src/rust/library"))
}
