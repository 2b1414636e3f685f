//! ocount's command line, and the run mode that it comes to.

use std::path::PathBuf;
use std::time::Duration;

use count::RunMode;
use host::Cgroup;

use crate::cli::Failure;
use crate::launcher::{Command, SharedFlags, seconds, usage_error};
use crate::machine;

/// Count events in a command, in processes or threads, on CPUs, or in a cgroup
#[derive(Debug, clap::Parser)]
#[command(
    name = "ocount",
    override_usage = "ocount [ options ] [ --system-wide | -p <pids> | -r <tids> | -C <cpus> | [ command [ args ] ] ]",
    disable_help_flag = true
)]
pub struct Flags {
    /// Events to count, each NAME[:UNITMASK[:KERNEL[:USER]]]; see ophelp
    #[arg(short, long, alias = "e", value_name = "SPEC", value_delimiter = ',')]
    pub events: Vec<String>,
    /// Count on all CPUs, until the command ends or until interrupted
    #[arg(short, long)]
    system_wide: bool,
    /// Like --system-wide, for a cgroup and those below it: a path, a directory or a systemd unit
    #[arg(long, value_name = "PATH")]
    cgroup: Option<PathBuf>,
    /// Count on these CPUs, such as 0,2-5, until interrupted
    #[arg(short = 'C', long, alias = "c", value_name = "CPUS")]
    cpu_list: Vec<String>,
    /// Count in these processes and what they start, until interrupted
    #[arg(short, long, value_name = "PIDS")]
    process_list: Vec<String>,
    /// Count in exactly these threads, until interrupted
    #[arg(short = 'r', long, value_name = "TIDS")]
    thread_list: Vec<String>,
    /// Count the usual events, and derive times, frequency, instructions per cycle and miss rates
    #[arg(long)]
    pub summary: bool,
    /// Stop after so many seconds, and end the command
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub duration: Option<Duration>,
    /// The form of the results
    #[arg(
        long,
        value_enum,
        default_value = "text",
        conflicts_with = "brief_format"
    )]
    pub format: Format,
    /// Print a row for each CPU
    #[arg(short = 'c', long)]
    pub separate_cpu: bool,
    /// Print a row for each thread
    #[arg(short = 't', long)]
    pub separate_thread: bool,
    /// Print comma-separated values
    #[arg(short, long)]
    pub brief_format: bool,
    /// Print the counts of every MS milliseconds, and stop after N times
    #[arg(short = 'i', long, value_name = "MS[:N]", conflicts_with = "repeat")]
    time_interval: Option<String>,
    /// Write the results to this file instead of stdout
    #[arg(short = 'f', long, value_name = "FILE")]
    pub output_file: Option<PathBuf>,
    /// Print the events' encodings on stdout
    #[arg(short = 'V', long)]
    pub verbose: bool,
    #[command(flatten)]
    pub shared: SharedFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// OProfile's table
    Text,
    /// One line of JSON for each block of counts
    Json,
}

/// How often the counts are printed, and after how many times ocount stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intervals {
    pub length: Duration,
    pub limit: Option<u32>,
}

impl Flags {
    /// What to count in, and the command for whose duration.
    pub fn mode(&self) -> anyhow::Result<(RunMode, Option<Command>)> {
        let takes_command = self.system_wide || self.cgroup.is_some();
        let given = [
            ("system-wide", self.system_wide),
            ("cgroup", self.cgroup.is_some()),
            ("cpu-list", !self.cpu_list.is_empty()),
            ("process-list", !self.process_list.is_empty()),
            ("thread-list", !self.thread_list.is_empty()),
            ("command", !self.shared.command.is_empty() && !takes_command),
        ];
        let mut given = given
            .into_iter()
            .filter(|&(_, given)| given)
            .map(|(name, _)| name);
        if let (Some(first), Some(second)) = (given.next(), given.next()) {
            return Err(usage(format!("Run mode {first} is incompatible with {second}")).into());
        }
        let command = self.shared.find_command::<Self>()?;
        let mode = if self.system_wide {
            RunMode::System
        } else if let Some(word) = &self.cgroup {
            RunMode::Cgroup(countable(machine::find_cgroup("ocount", word)?)?)
        } else if let Some(command) = &command {
            command.warn_if_unmeasurable();
            RunMode::Command(command.program.clone())
        } else if let Some(list) = &joined(&self.process_list) {
            RunMode::Processes(ids(list, "--process-list")?)
        } else if let Some(list) = &joined(&self.thread_list) {
            RunMode::Threads(ids(list, "--thread-list")?)
        } else if let Some(list) = &joined(&self.cpu_list) {
            let cpus =
                host::parse_cpu_list(list).ok_or_else(|| not_a_number("--cpu-list", list))?;
            let online = host::online_cpus()?;
            if let Some(cpu) = cpus.iter().find(|cpu| !online.contains(cpu)) {
                return Err(usage(format!("Specified CPU {cpu} is not valid")).into());
            }
            RunMode::Cpus(cpus)
        } else {
            let message =
                "You must either pass in the name of a command or app to run or specify a run mode";
            return Err(usage(message).into());
        };
        let misplaced = if self.separate_cpu
            && !matches!(
                mode,
                RunMode::System | RunMode::Cgroup(_) | RunMode::Cpus(_)
            ) {
            "The --separate-cpu option is only valid with --system-wide or --cpu-list."
        } else if self.separate_thread
            && !matches!(mode, RunMode::Processes(_) | RunMode::Threads(_))
        {
            "The --separate-thread option is only valid with --process_list or --thread_list."
        } else {
            return Ok((mode, command));
        };
        Err(usage(misplaced).into())
    }

    pub fn intervals(&self) -> Result<Option<Intervals>, Failure> {
        let Some(text) = &self.time_interval else {
            return Ok(None);
        };
        let number = |field: &str| {
            field
                .parse::<u32>()
                .map_err(|_| not_a_number("--time-interval", text))
        };
        let (length, limit) = text.split_once(':').unwrap_or((text, "0"));
        let (milliseconds, limit) = (u64::from(number(length)?), number(limit)?);
        let length = Duration::from_millis(((milliseconds + 50) / 100).max(1) * 100);
        Ok((milliseconds > 0).then_some(Intervals {
            length,
            limit: (limit > 0).then_some(limit),
        }))
    }
}

/// Samples can be sorted by their task's cgroup afterwards, and counts cannot.
fn countable(cgroup: Cgroup) -> Result<Cgroup, Failure> {
    if cgroup.is_filtered_by_kernel() {
        return Ok(cgroup);
    }
    let members = Vec::from_iter(cgroup.processes().iter().map(u32::to_string));
    let members = if members.is_empty() {
        "PIDS".to_owned()
    } else {
        members.join(",")
    };
    let message = format!(
        "ocount: cannot count in the cgroup {}: its processes have no group of their own in the \
         perf_event hierarchy, by which the kernel tells counts apart.\n\
         Count them and what they start: ocount --process-list {members}",
        cgroup.path()
    );
    Err(Failure::new(message).with_status(machine::CANNOT_OPEN))
}

fn usage(message: impl std::fmt::Display) -> Failure {
    usage_error::<Flags>(message)
}

fn not_a_number(flag: &str, value: &str) -> Failure {
    usage(format_args!(
        "ocount: Invalid numeric value for {flag} option: {value}"
    ))
}

/// The values of a flag that may be repeated, as one comma-separated list.
fn joined(lists: &[String]) -> Option<String> {
    (!lists.is_empty()).then(|| lists.join(","))
}

/// The ids in a comma-separated list, in ascending order and each once.
fn ids(list: &str, flag: &str) -> Result<Vec<u32>, Failure> {
    let id = |text: &str| {
        text.trim()
            .parse::<i32>()
            .ok()
            .filter(|&id| id > 0)
            .map(i32::cast_unsigned)
    };
    let ids: Option<std::collections::BTreeSet<_>> = list.split(',').map(id).collect();
    Ok(ids
        .ok_or_else(|| not_a_number(flag, list))?
        .into_iter()
        .collect())
}
