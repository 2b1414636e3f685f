//! Linking against an old C library, so that the packages run on old systems.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cross::Architecture;
use crate::download;
use crate::process::Run;

pub struct Glibc {
    /// The newest symbol version that may be needed: 17 for `GLIBC_2.17`.
    minor: u32,
    /// `None` for the cross compiler's own.
    sysroot: Option<PathBuf>,
}

impl Glibc {
    /// RHEL 7's, but for s390x, where nothing older than the cross compiler's is packaged.
    pub fn oldest(architecture: Architecture) -> Result<Self> {
        let (platform, triple) = match architecture {
            Architecture::S390x => {
                return Ok(Self {
                    minor: 34,
                    sysroot: None,
                });
            }
            Architecture::Ppc64le => ("ppc64le", "powerpc64le"),
            Architecture::Aarch64 => ("aarch64", "aarch64"),
            Architecture::X86_64 => ("64", "x86_64"),
        };
        let package = download::conda(&format!("sysroot_linux-{platform}"), "2.17")?;
        let sysroot = Some(package.join(format!("{triple}-conda-linux-gnu/sysroot")));
        Ok(Self { minor: 17, sysroot })
    }

    /// With `--sysroot` alone, the compiler still finds its own start files and libraries first.
    pub fn linker_flags(&self) -> Vec<String> {
        let flags = self.sysroot.iter().flat_map(|sysroot| {
            let sysroot = sysroot.display();
            [
                format!("--sysroot={sysroot}"),
                format!("-B{sysroot}/usr/lib64"),
                format!("-L{sysroot}/usr/lib64"),
                format!("-L{sysroot}/lib64"),
                // The compiler's libgcc_s needs a newer C library than the one it will run with.
                "-Wl,--allow-shlib-undefined".to_owned(),
            ]
        });
        flags.collect()
    }

    pub fn rustflags(&self) -> String {
        let flags = self.linker_flags().into_iter();
        let flags: Vec<String> = flags.map(|flag| format!("-Clink-arg={flag}")).collect();
        flags.join(" ")
    }

    /// Fails if one of `binaries` needs a newer C library after all.
    pub fn check(&self, binaries: &[PathBuf]) -> Result<()> {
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
                needed <= self.minor,
                "{} needs glibc 2.{needed}",
                binary.display()
            );
        }
        Ok(())
    }
}
