//! Builds a tarball and an RPM for each architecture, in OProfile's layout.

mod licences;
mod rpm;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::architecture::Architecture;
use crate::cross;
use crate::glibc::Glibc;
use crate::process::{RunCommand, cargo, copy_into, empty_directory, files_in};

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
        check(&glibc, &prefix)?;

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
        let rpm = rpm::build(VERSION, architecture, &prefix, &out)?;
        println!("{}", rpm.display());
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

/// Runs a program that loads both packaged agents and writes a dump, with the oldest C library.
pub fn try_agents(architecture: Architecture, scratch: &Path) -> Result<String> {
    let (prefix, glibc) = (prefix(architecture), Glibc::oldest(architecture)?);
    let (lib, program) = (prefix.join("lib64/oprofile"), scratch.join("agent_calls"));
    glibc
        .compiler()
        .arg(crate::root().join("tests/workloads/agent_calls.c"))
        .arg(format!("-I{}/include", prefix.display()))
        .arg(format!("-L{}", lib.display()))
        .arg(format!("-Wl,-rpath,{}", lib.display()))
        .args(["-lopagent", "-ljvmti_oprofile", "-o"])
        .arg(&program)
        .run()?;
    let pid = glibc.emulate(&program)?.read()?;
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

/// Makes `command` build with the same flags for the tools and the agents, which share libraries.
fn configure(architecture: Architecture, glibc: &Glibc, command: &mut Command) -> Result<()> {
    let rustflags = glibc.rustflags().join(" ");
    cross::configure(architecture, command, &rustflags)
}

fn add_tools(architecture: Architecture, glibc: &Glibc, bin: &Path) -> Result<()> {
    let mut build = cargo("build");
    configure(architecture, glibc, &mut build)?;
    build.args(["--release", "--bins"]).run()?;

    let built = crate::cross_directory()
        .join(architecture.target())
        .join("release");
    for source in files_in(&crate::root().join("src/bin"))? {
        copy_into(&built.join(source.file_stem().unwrap()), bin)?;
    }
    Ok(())
}

fn add_agents(architecture: Architecture, glibc: &Glibc, lib: &Path) -> Result<()> {
    let mut build = Command::new(crate::root().join("crates/opagent/build-agents"));
    configure(architecture, glibc, &mut build)?;
    build
        .env("CC", architecture.tool("gcc"))
        .env("LDFLAGS", glibc.linker_flags().join(" "))
        .arg(lib)
        .arg(architecture.target())
        .run()
}

/// Fails unless all binaries suit the oldest C library, and each tool starts.
fn check(glibc: &Glibc, prefix: &Path) -> Result<()> {
    for tool in files_in(&prefix.join("bin"))? {
        glibc.check(&tool)?;
        // The tools differ in the stream and the status of their help, as OProfile's do.
        let help = glibc.emulate(&tool)?.arg("--help").output()?;
        let text = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
        let has_started = text.to_lowercase().contains("usage");
        ensure!(has_started, "{} does not start:\n{text}", tool.display());
    }
    for agent in ["libopagent.so", "libjvmti_oprofile.so"] {
        glibc.check(&prefix.join("lib64/oprofile").join(agent))?;
    }
    Ok(())
}
