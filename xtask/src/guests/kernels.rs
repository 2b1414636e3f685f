//! What the guests take from Debian's packages: kernels, modules and BusyBox.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::guest::{Guest, Kernel};
use crate::architecture::Architecture;
use crate::download::{self, Debian};
use crate::process::files_in;

/// The modules that the x86-64 guest needs in order to hash through a socket.
pub const MODULES: [&str; 3] = ["af_alg.ko", "algif_hash.ko", "wp512.ko"];

fn meta_package(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::S390x => "linux-image-s390x",
        // Under QEMU, older kernels mark samples of user space as the kernel's.
        Architecture::Ppc64le => "linux-image-6.12-powerpc64le-64k",
        Architecture::Ppc64 => unreachable!("its guest boots only a given kernel"),
        Architecture::Aarch64 => "linux-image-cloud-arm64",
        Architecture::X86_64 => "linux-image-cloud-amd64",
    }
}

/// The file that `guest` boots.
pub fn image(guest: &Guest) -> Result<PathBuf> {
    let architecture = guest.architecture;
    let debian = match &guest.kernel {
        Kernel::Debian12 => Debian::this_release()?,
        Kernel::Debian11 => Debian::release("bullseye")?,
        Kernel::Given(path) => return Ok(path.clone()),
    };
    let directory = download::cached(&format!("kernel-{}", guest.kernel_name()), |directory| {
        let package = debian.kernel_package(meta_package(architecture), architecture)?;
        debian.unpack(&package, architecture, &["./boot/vmlinu*"], directory)?;
        rename_only_file(directory, "kernel")
    })?;
    Ok(directory.join("kernel"))
}

/// A directory with the `vmlinux` and the [`MODULES`] of Debian 12's kernel for x86-64.
pub fn debug_files() -> Result<PathBuf> {
    download::cached("kernel-debug-files", |directory| {
        let (debian, architecture) = (Debian::this_release()?, Architecture::X86_64);
        let package = debian.kernel_package(meta_package(architecture), architecture)?;
        let debug_package = format!("{package}-dbg");
        debian.unpack(
            &debug_package,
            architecture,
            &["*/boot/vmlinux-*"],
            directory,
        )?;
        rename_only_file(directory, "vmlinux")?;
        let patterns = MODULES.map(|module| format!("*/{module}"));
        let patterns = patterns.each_ref().map(String::as_str);
        debian.unpack(&package, architecture, &patterns, directory)
    })
}

pub fn busybox(architecture: Architecture) -> Result<PathBuf> {
    let directory = download::cached(&format!("busybox-{}", architecture.name()), |directory| {
        let debian = Debian::this_release()?;
        debian.unpack("busybox-static", architecture, &["*bin/busybox"], directory)
    })?;
    Ok(directory.join("busybox"))
}

fn rename_only_file(directory: &Path, name: &str) -> Result<()> {
    let file = files_in(directory)?
        .pop()
        .context("no kernel in its package")?;
    Ok(fs::rename(file, directory.join(name))?)
}
