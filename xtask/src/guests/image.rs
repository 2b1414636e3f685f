//! A guest's initial file system.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::checks::Job;
use super::{kernels, languages};
use crate::architecture::Architecture;
use crate::process::{RunCommand, copy_into};

/// The tools that a guest gets.
pub const TOOLS: [&str; 4] = ["ocount", "operf", "ophelp", "opreport"];
/// The programs that the steps profile or need, under `tests`.
const PROGRAMS: [&str; 8] = [
    "guest/grant.c",
    "guest/kernel_hash.c",
    "guest/loop.c",
    "guest/waits.c",
    "tracing/calls.c",
    "workloads/clock_reads.c",
    "workloads/handler.c",
    "workloads/spin.c",
];

/// Fills `directory/root`, and packs it as `directory/initramfs`.
pub fn assemble(
    architecture: Architecture,
    jobs: &[Job],
    tools: &Path,
    directory: &Path,
) -> Result<()> {
    let (root, sources) = (directory.join("root"), crate::root().join("tests"));
    let bin = root.join("bin");
    copy_into(&sources.join("guest/init"), &root)?;
    for job in jobs {
        copy_into(
            &sources.join("guest/jobs").join(job.script()),
            &root.join("jobs"),
        )?;
    }
    copy_into(&kernels::busybox(architecture)?, &bin)?;
    for tool in TOOLS {
        copy_into(&tools.join(tool), &bin)?;
    }
    let compile = |source: &str, frame_pointers: &str, name: &OsStr| {
        Command::new(architecture.tool("gcc"))
            .args(["-O2", frame_pointers, "-static", "-pthread"])
            .args(["-Wall", "-Wextra", "-Werror", "-o"])
            .args([bin.join(name), sources.join(source)])
            .run()
    };
    for source in PROGRAMS {
        let name = Path::new(source).file_stem().unwrap();
        compile(source, "-fomit-frame-pointer", name)?;
    }
    let name = OsStr::new("spin_with_frames");
    compile("workloads/spin.c", "-fno-omit-frame-pointer", name)?;
    if architecture == Architecture::X86_64 {
        let libraries = Command::new("ldd").arg(tools.join("operf")).read()?;
        for library in libraries
            .split_whitespace()
            .filter_map(|word| word.strip_prefix('/'))
        {
            let directory = root.join(library);
            copy_into(&Path::new("/").join(library), directory.parent().unwrap())?;
        }
    }
    for &job in jobs {
        languages::install(job, architecture, &root)?;
    }
    if jobs.contains(&Job::KernelCode) {
        let kernel = kernels::debug_files()?;
        for module in kernels::MODULES {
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
