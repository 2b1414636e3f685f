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

use anyhow::{Result, bail, ensure};

use crate::architecture::Architecture;
use crate::cross;
use crate::dist;
use crate::glibc::Glibc;
use crate::process::{RunCommand, cargo, copy_into, empty_directory};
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
    /// Boot only this kernel image, for the one architecture that is named, or else for x86-64
    #[arg(long)]
    kernel: Option<PathBuf>,
    /// Give an x86-64 guest RHEL 6's glibc, and link its tools and programs for that
    #[arg(long, requires_all = ["kernel", "files"])]
    oldest_glibc: bool,
    /// Add this directory's files to the guest's. With --oldest-glibc, and for ppc64, it must hold
    /// a static bin/busybox
    #[arg(long, value_name = "DIR", requires = "kernel")]
    files: Option<PathBuf>,
    /// Only these architectures
    architectures: Vec<Architecture>,
}

impl Flags {
    fn guests(&self) -> Result<Vec<Guest>> {
        let Some(path) = &self.kernel else {
            let has_kernels = !self.architectures.contains(&Architecture::Ppc64);
            ensure!(has_kernels, "the ppc64 guest needs --kernel and --files");
            let architectures = crate::or_all(&self.architectures).iter().copied();
            return Ok(architectures.flat_map(Guest::all_of).collect());
        };
        let architecture = match self.architectures[..] {
            [] | [Architecture::X86_64] => Architecture::X86_64,
            _ if self.oldest_glibc => bail!("--oldest-glibc is for x86-64"),
            [Architecture::Ppc64] if self.files.is_none() => bail!("the ppc64 guest needs --files"),
            [architecture] => architecture,
            _ => bail!("--kernel is for one architecture"),
        };
        let kernel = Kernel::Given(path.clone());
        Ok(vec![Guest::booting(architecture, kernel)])
    }

    fn jobs_in(&self, guest: &Guest) -> Vec<Job> {
        let jobs = crate::or_all(&self.jobs).iter().copied();
        let is_wanted = |job: &Job| !(self.jobs.is_empty() && job.is_slow());
        jobs.filter(|job| is_wanted(job) && job.runs_in(guest))
            .collect()
    }
}

pub fn test(flags: &Flags) -> Result<()> {
    let mut guests = flags.guests()?;
    guests.retain(|guest| !flags.jobs_in(guest).is_empty());
    ensure!(!guests.is_empty(), "none of these guests runs these jobs");
    // The results are read with this machine's opreport.
    let mut build_opreport = cargo("build");
    build_opreport
        .args(["--workspace", "--bin=opreport"])
        .run()?;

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
    let directory = guest.directory();
    empty_directory(&directory)?;
    let (root, jobs) = (directory.join("root"), flags.jobs_in(guest));
    let is_x86 = architecture == Architecture::X86_64;
    // Today's kernels lack the page of system calls that RHEL 6's glibc uses on x86-64.
    let has_oldest_glibc = flags.oldest_glibc || flags.packaged && !is_x86;
    let glibc = has_oldest_glibc.then(|| Glibc::oldest(architecture));
    let glibc = glibc.transpose()?;
    let tools = match flags.packaged {
        true => dist::prefix(architecture).join("bin"),
        false => build_tools(guest, glibc.as_ref())?,
    };
    image::add_tools(guest, &tools, glibc.as_ref(), &root)?;
    let for_programs = glibc.as_ref().filter(|_| flags.oldest_glibc);
    image::add_programs(architecture, for_programs, &root)?;
    image::add_jobs(architecture, &jobs, &root)?;
    if let Some(files) = &flags.files {
        image::add_files(files, &root)?;
    }
    if !root.join("bin/busybox").exists() {
        let suits = !flags.oldest_glibc && Architecture::IN_DEBIAN.contains(&architecture);
        ensure!(suits, "the directory of --files has no bin/busybox");
        copy_into(&kernels::busybox(architecture)?, &root.join("bin"))?;
    }
    image::pack(&root, &directory)?;
    let kernel = kernels::image(guest)?;
    println!("{}: built in {:.0?}", guest.name(), started.elapsed());
    Ok(kernel)
}

/// Returns the directory that the guest's tools are then in.
fn build_tools(guest: &Guest, glibc: Option<&Glibc>) -> Result<PathBuf> {
    let architecture = guest.architecture;
    let flags = image::tools(guest).map(|tool| format!("--bin={tool}"));
    if architecture != Architecture::X86_64 {
        cross_cargo("build", architecture)?.args(flags).run()?;
        let target = crate::cross_directory().join(architecture.target());
        return Ok(target.join("guest"));
    }
    if let Some(glibc) = glibc {
        // Only the last step differs from the usual build, so the libraries are not built again.
        for flag in flags {
            let rustflags = glibc.rustflags();
            cargo("rustc").args([&flag, "--"]).args(rustflags).run()?;
        }
    } else {
        cargo("build").arg("--workspace").args(flags).run()?;
    }
    Ok(crate::root().join("target/debug"))
}

fn judge(guest: &Guest, console: &str, flags: &Flags) -> Result<Verdicts> {
    let results = Results::unpack(console, &guest.directory())?;
    let jobs = flags.jobs_in(guest).into_iter();
    let mut verdicts: Verdicts = jobs.flat_map(|job| job.judge(guest, &results)).collect();
    if !flags.jobs.is_empty() || guest.kernel == Kernel::Debian11 || guest.is_power9 {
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
    cross::configure(architecture, &mut cargo, cross::STATIC)?;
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
