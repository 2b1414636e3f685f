//! Linking against an old C library, so that the packages run on old systems.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::architecture::Architecture;
use crate::download;
use crate::process::RunCommand;

/// The newest symbol version that may be needed: RHEL 7's `GLIBC_2.17`.
const MINOR: u32 = 17;
/// Rust's library uses these later functions only if the linker finds them.
const OPTIONAL: [&str; 4] = ["__cxa_thread_atexit_impl", "getrandom", "gettid", "statx"];

pub struct Glibc {
    sysroot: PathBuf,
    /// The directories of its libraries, below `sysroot`.
    libraries: &'static [&'static str],
}

impl Glibc {
    /// Fetches RHEL 7's C library; for s390x Debian 11's, because nothing older is packaged.
    pub fn oldest(architecture: Architecture) -> Result<Self> {
        let (platform, triple) = match architecture {
            Architecture::S390x => {
                let packages = ["libc6-s390x-cross", "libc6-dev-s390x-cross"];
                return Ok(Self {
                    sysroot: download::debian_packages("bullseye", &packages)?,
                    libraries: &["usr/s390x-linux-gnu/lib"],
                });
            }
            Architecture::Ppc64le => ("ppc64le", "powerpc64le"),
            Architecture::Aarch64 => ("aarch64", "aarch64"),
            Architecture::X86_64 => ("64", "x86_64"),
        };
        let package = download::conda(&format!("sysroot_linux-{platform}"), "2.17")?;
        Ok(Self {
            sysroot: package.join(format!("{triple}-conda-linux-gnu/sysroot")),
            libraries: &["usr/lib64", "lib64"],
        })
    }

    fn directories(&self) -> impl Iterator<Item = String> {
        let directories = self.libraries.iter();
        directories.map(|directory| self.sysroot.join(directory).display().to_string())
    }

    /// The flags that link against this library. With `--sysroot` alone, the compiler would still
    /// find its own start files and libraries first.
    pub fn linker_flags(&self) -> Vec<String> {
        let mut flags = vec![
            format!("--sysroot={}", self.sysroot.display()),
            // The compiler's libgcc_s needs a newer C library than the one it will run with.
            "-Wl,--allow-shlib-undefined".to_owned(),
        ];
        flags.extend(OPTIONAL.map(|function| format!("-Wl,--wrap={function}")));
        for directory in self.directories() {
            flags.extend([format!("-B{directory}"), format!("-L{directory}")]);
        }
        flags
    }

    /// Runs `program` with this C library, and with the libraries in `more`.
    pub fn emulate(
        &self,
        architecture: Architecture,
        program: &Path,
        more: &Path,
    ) -> Result<Command> {
        let mut path: Vec<_> = self.directories().collect();
        // The cross compiler's own libgcc_s needs a newer C library.
        let package = format!("libgcc-s1-{}-cross", architecture.debian_name());
        let libgcc = download::debian_packages("bullseye", &[&package])?;
        let triple = architecture.target().replace("-unknown", "");
        path.push(format!("{}/usr/{triple}/lib", libgcc.display()));
        path.push(more.display().to_string());
        let mut qemu = Command::new(format!("qemu-{}", architecture.name()));
        // The loader is in the last of them, under the same name as in the program.
        let libraries = self.sysroot.join(self.libraries[self.libraries.len() - 1]);
        qemu.arg("-L").arg(libraries.join(".."));
        qemu.args(["-E", &format!("LD_LIBRARY_PATH={}", path.join(":"))]);
        qemu.arg(program);
        Ok(qemu)
    }

    pub fn rustflags(&self) -> String {
        let flags = self.linker_flags().into_iter();
        let flags: Vec<String> = flags.map(|flag| format!("-Clink-arg={flag}")).collect();
        flags.join(" ")
    }

    /// Fails if one of `binaries` needs a newer C library after all.
    pub fn check(binaries: &[PathBuf]) -> Result<()> {
        for binary in binaries {
            let versions = Command::new("readelf")
                .arg("--version-info")
                .arg(binary)
                .read()?;
            let needed = versions.split("GLIBC_2.").skip(1).filter_map(|rest| {
                rest.split(|c: char| !c.is_ascii_digit())
                    .next()?
                    .parse::<u32>()
                    .ok()
            });
            let needed = needed.max().unwrap_or(0);
            ensure!(
                needed <= MINOR,
                "{} needs glibc 2.{needed}",
                binary.display()
            );
        }
        Ok(())
    }
}
