//! Tests the tools on each architecture, in QEMU guests with no network.
//!
//! A guest runs `tests/guest/init`, which sends the output of its steps and their sessions back
//! over the console. They are judged here, and stay in `target/cross/guests/ARCH/results`.

mod checks;
mod image;
mod qemu;
mod results;

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::architecture::Architecture;
use crate::cross;
use crate::dist;
use crate::process::{RunCommand, cargo, empty_directory};
use results::Results;

/// The crates whose tests of formats and parsers also run big-endian.
const PORTABLE_TESTS: [&str; 8] = [
    "elf", "events", "perfdata", "profile", "record", "recorder", "sampledb", "symbols",
];
/// The crates that do no work for each sample while recording, and so need not be optimized.
const UNOPTIMIZED: [&str; 7] = [
    "events", "guard", "perfdata", "report", "rs", "sampledb", "symbols",
];

pub fn test(architectures: &[Architecture], packaged: bool) -> Result<()> {
    let bins = image::TOOLS.map(|tool| format!("--bin={tool}"));
    cargo("build").args(&bins).run()?;
    let mut failures = 0;
    for &architecture in architectures {
        let name = architecture.name();
        let started = Instant::now();
        let tools = match architecture {
            _ if packaged => dist::prefix(architecture).join("bin"),
            Architecture::X86_64 => crate::root().join("target/debug"),
            _ => {
                cross_cargo("build", architecture)?.args(&bins).run()?;
                crate::cross_directory()
                    .join(architecture.target())
                    .join("guest")
            }
        };
        let directory = crate::cross_directory().join("guests").join(name);
        empty_directory(&directory)?;
        let kernel = image::kernel(architecture)?;
        image::assemble(architecture, &kernel, &tools, &directory)?;
        println!("{name}: built in {:.0?}", started.elapsed());

        let started = Instant::now();
        let console = qemu::boot(architecture, &kernel, &directory)?;
        println!("{name}: ran for {:.0?}", started.elapsed());
        let results = Results::unpack(&console, &directory)?;
        let mut verdicts = checks::all(architecture, &results);
        if packaged {
            let verdict = dist::try_agents(architecture, &directory);
            verdicts.push(("the agents with the oldest glibc", verdict));
        } else if architecture == Architecture::S390x {
            verdicts.push(("unit tests, big-endian", big_endian_tests()));
        }
        for (what, verdict) in verdicts {
            match verdict {
                Ok(figures) => println!("{name}: ok      {what}: {figures}"),
                Err(error) => {
                    println!("{name}: FAILED  {what}: {error:#}");
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} checks failed");
    Ok(())
}

/// A Cargo command that builds static programs for a guest, optimized just enough to keep up with
/// the samples under emulation.
fn cross_cargo(subcommand: &str, architecture: Architecture) -> Result<Command> {
    let mut cargo = cargo(subcommand);
    cargo.args(["--profile", "guest"]);
    for setting in [
        "inherits='release'",
        "opt-level=1",
        "lto='off'",
        "codegen-units=16",
    ] {
        cargo.args(["--config", &format!("profile.guest.{setting}")]);
    }
    for name in UNOPTIMIZED {
        cargo.arg(format!(
            "--config=profile.guest.package.oprofile-{name}.opt-level=0"
        ));
    }
    cross::configure(
        architecture,
        &mut cargo,
        &crate::cross_directory(),
        cross::STATIC,
    )?;
    Ok(cargo)
}

fn big_endian_tests() -> Result<String> {
    let architecture = Architecture::S390x;
    let mut cargo = cross_cargo("test", architecture)?;
    cargo.env(architecture.variable("RUNNER"), "qemu-s390x");
    cargo.args(["--tests", "--no-fail-fast"]);
    cargo.args(PORTABLE_TESTS.map(|name| format!("--package=oprofile-{name}")));
    // These compare with a library and tools of this machine's architecture.
    cargo.args(["--", "--skip", "peers::"]);
    let output = cargo.output()?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(output.status.success(), "\n{stdout}{stderr}");
    let summaries = stdout
        .lines()
        .filter_map(|line| line.strip_prefix("test result: ok. "));
    let passed = summaries.filter_map(|summary| summary.split(' ').next()?.parse::<u32>().ok());
    let passed: u32 = passed.sum();
    ensure!(passed > 0, "no test ran");
    Ok(format!("{passed} passed under qemu-s390x"))
}
