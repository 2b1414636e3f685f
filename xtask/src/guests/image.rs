//! A guest's kernel and initial file system.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::architecture::Architecture;
use crate::download;
use crate::process::{RunCommand, copy_into};

/// The tools that a guest gets.
pub const TOOLS: [&str; 4] = ["ocount", "operf", "ophelp", "opreport"];
/// The kernel modules that the x86-64 guest needs in order to hash through a socket.
const MODULES: [&str; 3] = ["af_alg.ko", "algif_hash.ko", "wp512.ko"];

/// A directory with `kernel` and `busybox`; on x86-64 also with `vmlinux` and some modules.
pub fn kernel(architecture: Architecture) -> Result<PathBuf> {
    let meta_package = match architecture {
        Architecture::S390x => "linux-image-s390x",
        // Under QEMU, older kernels mark samples of user space as the kernel's.
        Architecture::Ppc64le => "linux-image-6.12-powerpc64le-64k",
        Architecture::Aarch64 => "linux-image-cloud-arm64",
        Architecture::X86_64 => "linux-image-cloud-amd64",
    };
    download::cached(meta_package, |directory| {
        let unpack = |package: &str, patterns: &[&str]| {
            download::debian_files(package, architecture, patterns, directory)
        };
        let package = download::kernel_package(meta_package, architecture)?;
        let version = package.trim_start_matches("linux-image-");
        let modules = MODULES.map(|module| format!("*/{module}"));
        let mut patterns = vec!["./boot/vmlinu*"];
        if architecture == Architecture::X86_64 {
            patterns.extend(modules.iter().map(String::as_str));
        }
        unpack(&package, &patterns)?;
        let names = ["vmlinuz", "vmlinux"].map(|name| directory.join(format!("{name}-{version}")));
        let kernel = names.iter().find(|path| path.exists());
        fs::rename(
            kernel.context("no kernel in its package")?,
            directory.join("kernel"),
        )?;
        unpack("busybox-static", &["*bin/busybox"])?;

        if architecture == Architecture::X86_64 {
            unpack(&format!("{package}-dbg"), &["*/boot/vmlinux-*"])?;
            fs::rename(&names[1], directory.join("vmlinux"))?;
        }
        Ok(())
    })
}

/// Fills `directory/root`, and packs it as `directory/initramfs`.
pub fn assemble(
    architecture: Architecture,
    kernel: &Path,
    tools: &Path,
    directory: &Path,
) -> Result<()> {
    let (root, sources) = (directory.join("root"), crate::root().join("tests"));
    let bin = root.join("bin");
    copy_into(&sources.join("guest/init"), &root)?;
    copy_into(&kernel.join("busybox"), &bin)?;
    for tool in TOOLS {
        copy_into(&tools.join(tool), &bin)?;
    }
    for source in [
        "workloads/spin.c",
        "workloads/handler.c",
        "guest/loop.c",
        "guest/kernel_hash.c",
    ]
    .map(|name| sources.join(name))
    {
        Command::new(architecture.tool("gcc"))
            .args(["-O2", "-fomit-frame-pointer", "-static", "-pthread"])
            .args(["-Wall", "-Wextra", "-Werror", "-o"])
            .arg(bin.join(source.file_stem().unwrap()))
            .arg(source)
            .run()?;
    }
    if architecture == Architecture::X86_64 {
        let libraries = Command::new("ldd").arg(tools.join("operf")).read()?;
        for library in libraries
            .split_whitespace()
            .filter_map(|word| word.strip_prefix('/'))
        {
            let directory = root.join(library);
            copy_into(&Path::new("/").join(library), directory.parent().unwrap())?;
        }
        for module in MODULES {
            copy_into(&kernel.join(module), &root.join("modules"))?;
        }
        // The debug information is left to the host: it is as large as the guest's memory.
        Command::new("objcopy")
            .arg("--strip-debug")
            .args([kernel.join("vmlinux"), root.join("vmlinux")])
            .run()?;
    }

    let list = directory.join("files");
    fs::write(&list, Command::new("find").current_dir(&root).read()?)?;
    Command::new("cpio")
        .args(["--create", "--quiet", "--format=newc", "--owner=0:0"])
        .current_dir(&root)
        .stdin(File::open(list)?)
        .stdout(File::create(directory.join("initramfs"))?)
        .run()
}
