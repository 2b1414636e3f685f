//! operf's command line.

use std::path::PathBuf;
use std::time::Duration;

use crate::launcher::SharedFlags;
use crate::recording::Unwind;

/// Record a profile of a command, a running process or the whole system
#[derive(Debug, clap::Parser)]
#[command(
    name = "operf",
    override_usage = "operf [ options ] [ --system-wide | --pid <pid> | [ command [ args ] ] ]",
    disable_help_flag = true
)]
pub struct Flags {
    /// Events to sample, each NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]; see ophelp
    #[arg(short, long, alias = "e", value_name = "SPEC", value_delimiter = ',')]
    pub events: Vec<String>,
    /// Record each sample's callers
    #[arg(short = 'g', long)]
    pub callgraph: bool,
    /// How user stacks are found; implies --callgraph
    #[arg(long, value_name = "METHOD")]
    pub unwind: Option<Unwind>,
    /// Profile a running process, until it ends or operf is interrupted
    #[arg(short, long)]
    pub pid: Option<u32>,
    /// Profile every process, until operf is interrupted
    #[arg(short, long)]
    pub system_wide: bool,
    /// Start sampling after so many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub delay: Option<Duration>,
    /// Stop after sampling for so many seconds, and end the command
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub duration: Option<Duration>,
    /// Keep the profile in this existing directory instead of ./oprofile_data
    #[arg(short = 'd', long, value_name = "DIR")]
    pub session_dir: Option<PathBuf>,
    /// Add to the current profile instead of making it the previous one
    #[arg(short, long)]
    pub append: bool,
    /// The running kernel's ELF file, for its source lines and assembly
    #[arg(short = 'k', long, value_name = "FILE")]
    pub vmlinux: Option<PathBuf>,
    /// Keep each thread's samples apart
    #[arg(short = 't', long)]
    pub separate_thread: bool,
    /// Keep each CPU's samples apart
    #[arg(short = 'c', long)]
    pub separate_cpu: bool,
    /// Write the profile file only, without OProfile's sample tree
    #[arg(long)]
    pub no_classic: bool,
    /// Accepted and ignored: there is no conversion to put off
    #[arg(short, long)]
    pub lazy_conversion: bool,
    /// Print the recording's settings and books on stdout
    #[arg(short = 'V', long, value_name = "LIST", value_delimiter = ',')]
    #[arg(value_parser = ["debug", "record", "convert", "misc", "sfile", "arcs", "all"])]
    pub verbose: Vec<String>,
    #[command(flatten)]
    pub shared: SharedFlags,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.0..CENTURY).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds, such as 10 or 0.5")
}
