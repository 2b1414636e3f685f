//! A guest's initial file system.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::checks::Job;
use super::guest::{Guest, Kernel};
use super::{kernels, languages};
use crate::architecture::Architecture;
use crate::glibc::Glibc;
use crate::process::{RunCommand, copy_into};

/// The tools that every guest gets.
const TOOLS: [&str; 4] = ["ocount", "operf", "ophelp", "opreport"];
/// The further tools of OProfile's old runbooks.
const LEGACY_TOOLS: [&str; 3] = ["oparchive", "opcontrol", "oprofiled"];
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

pub fn tools(guest: &Guest) -> impl Iterator<Item = &'static str> {
    let is_given = matches!(guest.kernel, Kernel::Given(_));
    let legacy = LEGACY_TOOLS.into_iter().filter(move |_| is_given);
    TOOLS.into_iter().chain(legacy)
}

/// Adds the tools in `built` with `glibc`, or on x86-64 else with this machine's C library.
pub fn add_tools(guest: &Guest, built: &Path, glibc: Option<&Glibc>, root: &Path) -> Result<()> {
    for tool in tools(guest) {
        copy_into(&built.join(tool), &root.join("bin"))?;
    }
    if let Some(glibc) = glibc {
        glibc.install(root)?;
    } else if guest.architecture == Architecture::X86_64 {
        let libraries = Command::new("ldd").arg(built.join("operf")).read()?;
        for library in libraries
            .split_whitespace()
            .filter_map(|word| word.strip_prefix('/'))
        {
            let directory = root.join(library);
            copy_into(&Path::new("/").join(library), directory.parent().unwrap())?;
        }
    }
    Ok(())
}

/// Adds the [`PROGRAMS`], linked for `glibc` or else static.
pub fn add_programs(architecture: Architecture, glibc: Option<&Glibc>, root: &Path) -> Result<()> {
    let (bin, sources) = (root.join("bin"), crate::root().join("tests"));
    let static_compiler = || {
        let mut gcc = Command::new(architecture.tool("gcc"));
        gcc.args(["-static", "-pthread"]);
        gcc
    };
    let compile = |source: &str, frame_pointers: &str, name: &OsStr| {
        glibc
            .map_or_else(static_compiler, Glibc::compiler)
            .args(["-O2", frame_pointers, "-Wall", "-Wextra", "-Werror", "-o"])
            .args([bin.join(name), sources.join(source)])
            .run()
    };
    for source in PROGRAMS {
        let name = Path::new(source).file_stem().unwrap();
        compile(source, "-fomit-frame-pointer", name)?;
    }
    let name = OsStr::new("spin_with_frames");
    compile("workloads/spin.c", "-fno-omit-frame-pointer", name)
}

/// Adds the first process, and the scripts of `jobs` with the files that only those need.
pub fn add_jobs(architecture: Architecture, jobs: &[Job], root: &Path) -> Result<()> {
    let sources = crate::root().join("tests/guest");
    copy_into(&sources.join("init"), root)?;
    for &job in jobs {
        copy_into(&sources.join("jobs").join(job.script()), &root.join("jobs"))?;
        languages::install(job, architecture, root)?;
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
    Ok(())
}

pub fn add_files(files: &Path, root: &Path) -> Result<()> {
    // A file that is there may be a hard link to a download.
    Command::new("cp")
        .args(["--archive", "--remove-destination"])
        .args([&files.join("."), root])
        .run()
}

/// Packs `root` as `directory/initramfs`.
pub fn pack(root: &Path, directory: &Path) -> Result<()> {
    let list = directory.join("files");
    fs::write(&list, Command::new("find").current_dir(root).read()?)?;
    Command::new("cpio")
        .args(["--create", "--quiet", "--format=newc", "--owner=0:0"])
        .current_dir(root)
        .stdin(File::open(list)?)
        .stdout(File::create(directory.join("initramfs"))?)
        .run()
}
