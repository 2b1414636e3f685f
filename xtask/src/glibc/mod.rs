//! Linking for the C library of the oldest hosts, and running with it.
//!
//! Debian 11's glibc is the last whose start files and `libc_nonshared.a` suit those hosts.

mod stubs;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use crate::architecture::Architecture;
use crate::download;
use crate::process::{RunCommand, copy_into, empty_directory};

/// The libraries that Rust's programs are linked with.
const LIBRARIES: [&str; 6] = [
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
];
const START_FILES: [&str; 4] = ["crt1.o", "Scrt1.o", "crti.o", "crtn.o"];

type Release = [u32; 3];

/// The release that a symbol's version, such as `GLIBC_2.2.5`, is named after.
fn release_of(version: &str) -> Option<Release> {
    let mut release = [0; 3];
    let numbers = version.strip_prefix("GLIBC_")?.split('.');
    for (place, number) in release.iter_mut().zip(numbers) {
        *place = number.parse().ok()?;
    }
    Some(release)
}

pub struct Glibc {
    architecture: Architecture,
    release: Release,
    /// The headers and libraries of Debian 11's glibc.
    debian: PathBuf,
    /// All that the linker takes in their place.
    stubs: PathBuf,
}

impl Glibc {
    /// SLES 11's C library, or else the first that the architecture had.
    pub fn oldest(architecture: Architecture) -> Result<Self> {
        let packages = ["libc6", "libc6-dev", "libgcc-10-dev"];
        let packages = packages.map(|name| format!("{name}-{}-cross", architecture.debian_name()));
        let files = download::debian_packages("bullseye", &packages)?.join("usr");
        let triple = architecture.triple();
        let glibc = Self {
            architecture,
            release: match architecture {
                Architecture::Aarch64 | Architecture::Ppc64le => [2, 17, 0],
                Architecture::Ppc64 | Architecture::S390x | Architecture::X86_64 => [2, 11, 0],
            },
            debian: files.join(&triple),
            stubs: crate::cross_directory().join("stubs").join(&triple),
        };
        empty_directory(&glibc.stubs)?;
        glibc.write_libraries()?;
        glibc.write_start_files()?;
        // The unwinder is linked in, so that no host needs a libgcc_s of a certain age.
        let unwinder = files.join(format!("lib/gcc-cross/{triple}/10/libgcc_eh.a"));
        fs::copy(unwinder, glibc.stubs.join("libgcc_eh.a"))?;
        fs::write(glibc.stubs.join("libgcc_s.so"), "GROUP(libgcc_eh.a)\n")?;
        Ok(glibc)
    }

    fn write_libraries(&self) -> Result<()> {
        let (architecture, debian) = (self.architecture, self.debian.join("lib"));
        stubs::write(architecture, self.release, &debian, &self.stubs)?;
        copy_into(&debian.join("libc_nonshared.a"), &self.stubs)?;
        if self.release < [2, 17, 0] {
            Command::new(architecture.tool("gcc"))
                .args(["-c", "-O2", "-fPIC", "-fno-builtin", "-fno-plt"])
                .arg(crate::root().join("xtask/src/glibc/later.c"))
                .current_dir(&self.stubs)
                .run()?;
            Command::new(architecture.tool("ar"))
                .args(["rs", "libc_nonshared.a", "later.o"])
                .current_dir(&self.stubs)
                .run()?;
        }
        // The linker reads these scripts for `-lc` and the like.
        for library in LIBRARIES {
            let loader = architecture.loader();
            let files = match library {
                "libc.so.6" => &format!("{library} libc_nonshared.a AS_NEEDED({loader})"),
                _ => library,
            };
            let script = self.stubs.join(library).with_extension("");
            fs::write(script, format!("GROUP({files})\n"))?;
        }
        Ok(())
    }

    /// Their note would claim that a program needs Linux 3.2, as Debian 11's glibc does.
    fn write_start_files(&self) -> Result<()> {
        for name in START_FILES {
            Command::new(self.architecture.tool("objcopy"))
                .arg("--remove-section=.note.ABI-tag")
                .args([self.debian.join("lib").join(name), self.stubs.join(name)])
                .run()?;
        }
        Ok(())
    }

    pub fn linker_flags(&self) -> Vec<String> {
        let stubs = self.stubs.display();
        vec![
            format!("-B{stubs}"),
            format!("-L{stubs}"),
            // With GNU's table alone, the RPM would require what only some distributions provide.
            "-Wl,--hash-style=both".to_owned(),
        ]
    }

    pub fn rustflags(&self) -> Vec<String> {
        let flags = self.linker_flags().into_iter();
        flags.map(|flag| format!("-Clink-arg={flag}")).collect()
    }

    /// A command that compiles and links a C program for this library.
    pub fn compiler(&self) -> Command {
        let mut gcc = Command::new(self.architecture.tool("gcc"));
        gcc.args(self.linker_flags());
        gcc.arg("-isystem").arg(self.debian.join("include"));
        // The linker looks here for what the program's own libraries need.
        gcc.arg(format!("-Wl,-rpath-link,{}", self.stubs.display()));
        gcc.args(["-pthread", "-Wl,--no-as-needed", "-lrt"]);
        gcc
    }

    /// Fails if `binary` needs a newer C library after all.
    pub fn check(&self, binary: &Path) -> Result<()> {
        let mut readelf = Command::new("readelf");
        let versions = readelf.arg("--version-info").arg(binary).read()?;
        let mut words = versions.split_whitespace();
        if let Some(version) = words.find(|word| release_of(word) > Some(self.release)) {
            bail!("{} needs {version}", binary.display());
        }
        Ok(())
    }

    /// Puts the oldest real library that is packaged under `root`: RHEL 6's for x86-64, RHEL 7's
    /// for ppc64le and aarch64, and else Debian 11's.
    pub fn install(&self, root: &Path) -> Result<()> {
        let from_conda = |platform: &str, release| {
            let package = download::conda(&format!("sysroot_linux-{platform}"), release)?;
            let triple = self.architecture.triple().replace("-linux", "-conda-linux");
            anyhow::Ok(package.join(triple).join("sysroot/lib64"))
        };
        let libraries = match self.architecture {
            Architecture::X86_64 => from_conda("64", "2.12")?,
            Architecture::Aarch64 | Architecture::Ppc64le => {
                from_conda(self.architecture.name(), "2.17")?
            }
            Architecture::Ppc64 | Architecture::S390x => self.debian.join("lib"),
        };
        // Architectures and distributions differ in which of the two they search.
        for directory in ["lib", "lib64"] {
            for name in LIBRARIES.into_iter().chain([self.architecture.loader()]) {
                copy_into(&libraries.join(name), &root.join(directory))?;
            }
        }
        Ok(())
    }

    /// A command that runs `program` with the library that [`install`](Self::install) gives.
    pub fn emulate(&self, program: &Path) -> Result<Command> {
        let root = self.stubs.join("root");
        self.install(&root)?;
        let mut qemu = Command::new(format!("qemu-{}", self.architecture.name()));
        qemu.arg("-L").arg(&root).arg("-E");
        qemu.arg(format!("LD_LIBRARY_PATH={}/lib", root.display()));
        qemu.arg(program);
        Ok(qemu)
    }
}
