//! Tests the tools on each architecture, in QEMU guests with no network.
//!
//! A guest runs `tests/guest/init`, which sends the output of its jobs' steps and their sessions
//! back over the console. They are judged here, and stay in `target/cross/guests/NAME/results`.

mod checks;
mod guest;
mod image;
mod kernels;
mod languages;
mod qemu;
mod results;

use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::architecture::Architecture;
use crate::cross;
use crate::dist;
use crate::process::{RunCommand, cargo, empty_directory};
use checks::{Job, Verdicts};
use guest::{Guest, Kernel};
use results::Results;

/// The crates whose tests of formats and parsers also run big-endian.
const PORTABLE_TESTS: [&str; 9] = [
    "decode", "elf", "events", "perfdata", "profile", "recorder", "sampledb", "symbols", "unwind",
];
/// The crates that do no work for each sample while recording, and so need not be optimized.
const UNOPTIMIZED: [&str; 8] = [
    "analysis", "events", "guard", "perfdata", "render", "rs", "sampledb", "symbols",
];

#[derive(clap::Args)]
pub struct Flags {
    /// Test the tools and agents that `dist` has built instead
    #[arg(long)]
    packaged: bool,
    /// Run only this job; may be repeated. `java` and `python` run only when named
    #[arg(long = "job")]
    jobs: Vec<Job>,
    /// Boot only this kernel image for x86-64
    #[arg(long, conflicts_with = "architectures")]
    kernel: Option<PathBuf>,
    /// Only these architectures
    architectures: Vec<Architecture>,
}

impl Flags {
    fn guests(&self) -> Vec<Guest> {
        if let Some(path) = &self.kernel {
            return vec![Guest::booting(
                Architecture::X86_64,
                Kernel::Given(path.clone()),
            )];
        }
        let architectures = crate::or_all(&self.architectures).iter().copied();
        architectures.flat_map(Guest::all_of).collect()
    }

    fn jobs_in(&self, guest: &Guest) -> Vec<Job> {
        let jobs = crate::or_all(&self.jobs).iter().copied();
        let is_wanted = |job: &Job| !(self.jobs.is_empty() && job.is_slow());
        jobs.filter(|job| is_wanted(job) && job.runs_in(guest))
            .collect()
    }
}

pub fn test(flags: &Flags) -> Result<()> {
    cargo("build").arg("--workspace").args(tool_flags()).run()?;
    let mut guests = flags.guests();
    guests.retain(|guest| !flags.jobs_in(guest).is_empty());
    ensure!(!guests.is_empty(), "none of these guests runs these jobs");

    // A guest uses one core, so the next is built while it runs.
    let consoles = thread::scope(|scope| {
        let mut running = Vec::new();
        for guest in &guests {
            let kernel = build(guest, flags)?;
            running.push(scope.spawn(move || qemu::boot(guest, &kernel)));
        }
        let ended = running.into_iter().map(|guest| guest.join().unwrap());
        anyhow::Ok(ended.collect::<Vec<_>>())
    })?;

    let mut failures = 0;
    for (guest, console) in guests.iter().zip(consoles) {
        let name = guest.name();
        let verdicts = console.and_then(|console| judge(guest, &console, flags));
        for (what, verdict) in verdicts.unwrap_or_else(|error| vec![("the run", Err(error))]) {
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

/// Makes the guest's file system, and returns its kernel.
fn build(guest: &Guest, flags: &Flags) -> Result<PathBuf> {
    let (started, architecture) = (Instant::now(), guest.architecture);
    let tools = match architecture {
        _ if flags.packaged => dist::prefix(architecture).join("bin"),
        Architecture::X86_64 => crate::root().join("target/debug"),
        _ => {
            cross_cargo("build", architecture)?
                .args(tool_flags())
                .run()?;
            let target = crate::cross_directory().join(architecture.target());
            target.join("guest")
        }
    };
    let directory = guest.directory();
    empty_directory(&directory)?;
    image::assemble(architecture, &flags.jobs_in(guest), &tools, &directory)?;
    let kernel = kernels::image(guest)?;
    println!("{}: built in {:.0?}", guest.name(), started.elapsed());
    Ok(kernel)
}

fn judge(guest: &Guest, console: &str, flags: &Flags) -> Result<Verdicts> {
    let results = Results::unpack(console, &guest.directory())?;
    let jobs = flags.jobs_in(guest).into_iter();
    let mut verdicts: Verdicts = jobs.flat_map(|job| job.judge(guest, &results)).collect();
    if !flags.jobs.is_empty() || guest.kernel != Kernel::Debian12 || guest.is_power9 {
        return Ok(verdicts);
    }
    if flags.packaged {
        let verdict = dist::try_agents(guest.architecture, &guest.directory());
        verdicts.push(("the agents with the oldest glibc", verdict));
    } else if guest.architecture == Architecture::S390x {
        verdicts.push(("unit tests, big-endian", big_endian_tests()));
    }
    Ok(verdicts)
}

fn tool_flags() -> [String; image::TOOLS.len()] {
    image::TOOLS.map(|tool| format!("--bin={tool}"))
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
    // The host's `/proc/net` has addresses in the host's byte order.
    cargo.args(["--skip", "a_socket_that_is_connected_again"]);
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
