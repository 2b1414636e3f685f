//! Builds a tarball for each architecture and an RPM for x86-64, in OProfile's layout.

mod glibc;
mod licences;
mod rpm;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::architecture::Architecture;
use crate::cross;
use crate::process::{RunCommand, cargo, copy_into, empty_directory, files_in};
use glibc::Glibc;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn build(architectures: &[Architecture]) -> Result<()> {
    let out = crate::root().join("target/dist");
    let common = out.join("common");
    empty_directory(&common)?;
    add_common_files(&common)?;

    for &architecture in architectures {
        let (name, prefix) = (name(architecture), prefix(architecture));
        empty_directory(&prefix)?;
        Command::new("cp")
            .arg("-rT")
            .args([&common, &prefix])
            .run()?;
        let glibc = Glibc::oldest(architecture)?;
        add_tools(architecture, &glibc, &prefix.join("bin"))?;
        add_agents(architecture, &glibc, &prefix.join("lib64/oprofile"))?;
        Glibc::check(&[files_in(&prefix.join("bin"))?, shared_libraries(&prefix)?].concat())?;

        let tarball = out.join(format!("{name}.tar.gz"));
        Command::new("tar")
            .args([
                "--create",
                "--gzip",
                "--sort=name",
                "--owner=root:0",
                "--group=root:0",
            ])
            .args(["--mode=u+rw,go=u-w", "--file"])
            .args([&tarball, Path::new(&name)])
            .current_dir(&out)
            .run()?;
        println!("{}", tarball.display());
        if architecture == Architecture::X86_64 {
            println!("{}", rpm::build(VERSION, &prefix, &out)?.display());
        }
    }
    Ok(())
}

fn name(architecture: Architecture) -> String {
    format!("oprofile-rs-{VERSION}-{}", architecture.name())
}

/// The directory that the tarball is made of.
pub fn prefix(architecture: Architecture) -> PathBuf {
    crate::root().join("target/dist").join(name(architecture))
}

/// Runs a program that loads both packaged agents and writes a dump, under the C library that
/// they were linked against.
pub fn try_agents(architecture: Architecture, scratch: &Path) -> Result<String> {
    let (prefix, glibc) = (prefix(architecture), Glibc::oldest(architecture)?);
    let (lib, program) = (prefix.join("lib64/oprofile"), scratch.join("agent_calls"));
    Command::new(architecture.tool("gcc"))
        .args(glibc.linker_flags())
        .arg(crate::root().join("tests/workloads/agent_calls.c"))
        .arg(format!("-I{}/include", prefix.display()))
        // The old C library comes without the kernel's headers.
        .args([
            "-idirafter/usr/include",
            "-idirafter/usr/include/x86_64-linux-gnu",
        ])
        .arg(format!("-L{}", lib.display()))
        .args(["-Wl,--no-as-needed", "-lopagent", "-ljvmti_oprofile"])
        .args(["-pthread", "-o"])
        .arg(&program)
        .run()?;
    let pid = glibc.emulate(architecture, &program, &lib)?.read()?;
    let dump = format!("/tmp/.oprofile/jitdump/{}.dump", pid.trim());
    let bytes = fs::read(&dump)?;
    fs::remove_file(dump)?;
    let functions = String::from_utf8_lossy(&bytes).matches("written_").count();
    ensure!(functions == 2000, "the dump has {functions} functions");
    Ok(format!("{functions} functions written"))
}

/// Adds the files that are the same on every architecture.
fn add_common_files(prefix: &Path) -> Result<()> {
    let root = crate::root();
    cargo("run")
        .args(["--package=xtask", "--features=manuals", "--bin=manuals"])
        .arg(prefix.join("share"))
        .run()?;
    copy_into(
        &root.join("crates/opagent/include/opagent.h"),
        &prefix.join("include"),
    )?;
    copy_into(
        &root.join("xtask/operf.service"),
        &prefix.join("lib/systemd/system"),
    )?;
    for file in ["LICENSE", "schemas/ophelp.xsd", "schemas/opreport.xsd"] {
        copy_into(&root.join(file), &prefix.join("share/doc/oprofile"))?;
    }
    fs::write(
        prefix.join("share/doc/oprofile/THIRD-PARTY-LICENSES"),
        licences::third_party()?,
    )?;
    Ok(())
}

fn add_tools(architecture: Architecture, glibc: &Glibc, bin: &Path) -> Result<()> {
    let rustflags = match architecture {
        Architecture::X86_64 => glibc.rustflags(),
        _ => cross::STATIC.to_owned(),
    };
    let mut build = cargo("build");
    cross::configure(
        architecture,
        &mut build,
        &crate::cross_directory(),
        &rustflags,
    )?;
    build.args(["--release", "--bins"]).run()?;

    let built = crate::cross_directory()
        .join(architecture.target())
        .join("release");
    for source in files_in(&crate::root().join("src/bin"))? {
        copy_into(&built.join(source.file_stem().unwrap()), bin)?;
    }
    Ok(())
}

/// Builds the agents. They are loaded into other programs, and so cannot be static.
fn add_agents(architecture: Architecture, glibc: &Glibc, lib: &Path) -> Result<()> {
    let mut build = Command::new(crate::root().join("crates/opagent/build-agents"));
    cross::configure(
        architecture,
        &mut build,
        &crate::cross_directory().join("agents"),
        "",
    )?;
    build
        .env("CC", architecture.tool("gcc"))
        .env("LDFLAGS", glibc.linker_flags().join(" "))
        .arg(lib)
        .arg(architecture.target())
        .run()
}

fn shared_libraries(prefix: &Path) -> Result<Vec<PathBuf>> {
    let mut libraries = files_in(&prefix.join("lib64/oprofile"))?;
    libraries.retain(|path| path.extension().is_some_and(|end| end == "so"));
    Ok(libraries)
}
