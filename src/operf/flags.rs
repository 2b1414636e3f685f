//! operf's command line.

use std::path::PathBuf;
use std::time::Duration;

use recorder::Unwind;

use super::rotation::RotationFlags;
use super::wall_clock;
use crate::launcher::{SharedFlags, seconds};
use crate::workload::{TargetFlags, UnwindFlag};

/// Record a profile of a command, running processes, a cgroup or the whole system
#[derive(Debug, clap::Parser)]
#[command(
    name = "operf",
    override_usage = "operf [ options ] [ --system-wide | --pid <pid> | [ command [ args ] ] ]",
    disable_help_flag = true
)]
pub struct Flags {
    /// Events to sample, each NAME:COUNT[:UNITMASK[:KERNEL[:USER]]] or a tracepoint GROUP:NAME[:COUNT]; see ophelp
    #[arg(short, long, alias = "e", value_name = "SPEC", value_delimiter = ',')]
    pub events: Vec<String>,
    /// Record each sample's callers
    #[arg(short = 'g', long, alias = "c")]
    pub callgraph: bool,
    /// Count each thread's time whether it runs or waits, as the event WALL_CLOCK; implies --callgraph
    #[arg(long)]
    wall_clock: bool,
    /// Also count and time these functions, or with the image sys these system calls; implies --callgraph
    #[arg(long, value_name = "[IMAGE:]PATTERN", value_delimiter = ',')]
    pub trace: Vec<String>,
    /// Say at the end why the program is slow; implies --callgraph, and --wall-clock without --events
    #[arg(long)]
    pub explain: bool,
    /// How user stacks are found; implies --callgraph
    #[arg(long, value_name = "METHOD")]
    unwind: Option<UnwindFlag>,
    #[command(flatten)]
    pub target: TargetFlags,
    /// Give a java command exact lines, and an agent to JVMs that cannot be read
    #[arg(long)]
    pub java: bool,
    /// Start sampling after so many seconds; takes m, h and d
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub delay: Option<Duration>,
    /// Stop after sampling for so many seconds, and end the command; takes m, h and d
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub duration: Option<Duration>,
    #[command(flatten)]
    pub rotation: RotationFlags,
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
    #[arg(short = 'F', hide = true, value_name = "HZ", value_parser = no_frequency)]
    frequency: Option<u64>,
    #[command(flatten)]
    pub shared: SharedFlags,
}

impl Flags {
    pub fn unwind(&self) -> Option<Unwind> {
        let needs_stacks =
            self.callgraph || self.explain || self.is_wall_clock() || !self.trace.is_empty();
        let implied = needs_stacks.then_some(Unwind::Auto);
        self.unwind.map(Unwind::from).or(implied)
    }

    pub fn is_wall_clock(&self) -> bool {
        self.wall_clock
            || self.explain && self.events.is_empty()
            || self.events.iter().any(|e| wall_clock::is_named_by(e))
    }
}

/// perf's flag for a rate is refused with the words that operf has for it.
fn no_frequency(hz: &str) -> Result<u64, String> {
    let hz = hz
        .parse()
        .ok()
        .filter(|hz| (1..=10_000).contains(hz))
        .unwrap_or(1000);
    Err(format!(
        "operf takes the nanoseconds between two samples.\n\
         For {hz} samples a second, give --events=TIMER:{}",
        1_000_000_000_u64 / hz
    ))
}
