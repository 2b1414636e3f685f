//! Building for each architecture, on an x86-64 machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::download;
use crate::process::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Architecture {
    S390x,
    Ppc64le,
    Aarch64,
    #[value(name = "x86_64", alias = "x86-64")]
    X86_64,
}

pub const STATIC: &str = "-Ctarget-feature=+crt-static";

/// Holds the builds and what was downloaded for them.
pub fn directory() -> PathBuf {
    crate::root().join("target/cross")
}

impl Architecture {
    /// As `uname -m` prints it.
    pub fn name(self) -> &'static str {
        match self {
            Self::S390x => "s390x",
            Self::Ppc64le => "ppc64le",
            Self::Aarch64 => "aarch64",
            Self::X86_64 => "x86_64",
        }
    }

    pub fn debian_name(self) -> &'static str {
        match self {
            Self::S390x => "s390x",
            Self::Ppc64le => "ppc64el",
            Self::Aarch64 => "arm64",
            Self::X86_64 => "amd64",
        }
    }

    fn compiler_name(self) -> &'static str {
        match self {
            Self::Ppc64le => "powerpc64le",
            _ => self.name(),
        }
    }

    pub fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.compiler_name())
    }

    /// The name of `gcc` or one of the binutils.
    pub fn tool(self, tool: &str) -> String {
        format!("{}-linux-gnu-{tool}", self.compiler_name())
    }

    /// The name of one of Cargo's variables for this target.
    pub fn variable(self, setting: &str) -> String {
        let target = self.target().to_uppercase().replace('-', "_");
        format!("CARGO_TARGET_{target}_{setting}")
    }

    /// Sets the environment of a command that is or runs Cargo, to build into `target_directory`.
    /// The standard library is built from source unless rustup has installed it.
    pub fn configure(
        self,
        command: &mut Command,
        target_directory: &Path,
        rustflags: &str,
    ) -> Result<()> {
        command
            .env("CARGO_TARGET_DIR", target_directory)
            .env("CARGO_BUILD_TARGET", self.target())
            .env(self.variable("LINKER"), self.tool("gcc"))
            .env(self.variable("RUSTFLAGS"), rustflags)
            .env_remove("RUSTFLAGS");
        let mut rustc = Command::new("rustc");
        rustc.args(["--print", "target-libdir", "--target", &self.target()]);
        if !Path::new(rustc.read()?.trim()).exists() {
            command
                .env("RUSTC_BOOTSTRAP", "1")
                .env("CARGO_UNSTABLE_BUILD_STD", "std")
                .env("__CARGO_TESTS_ONLY_SRC_ROOT", standard_library_source()?);
        }
        Ok(())
    }
}

fn standard_library_source() -> Result<PathBuf> {
    let version = Command::new("rustc").arg("--version").read()?;
    let version = version.split(' ').nth(1).unwrap_or_default();
    Ok(download::conda("rust-src", version)?.join("lib/rustlib/src/rust/library"))
}
