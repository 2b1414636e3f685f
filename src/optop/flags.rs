//! optop's command line.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use crate::operf::wall_clock;
use crate::reporting::HelpFlags;
use crate::workload::{TargetFlags, UnwindFlag};

/// Show the hottest functions of the last seconds, live
#[derive(Debug, clap::Parser)]
#[command(
    name = "optop",
    override_usage = "optop [ options ] [ --system-wide | --pid <pid> | --cgroup <path> | \
                      --session-dir <dir> | command [ args ] ]"
)]
pub struct Flags {
    #[command(flatten)]
    pub target: TargetFlags,
    /// Without a target, watch the recording that runs in DIR; with one, save there
    #[arg(short = 'd', long, value_name = "DIR")]
    pub session_dir: Option<PathBuf>,
    /// How many of the last seconds to show, from 1 to 600
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = window)]
    pub window: Duration,
    /// Print the table of opreport --symbols at each refresh, instead of using the terminal
    #[arg(short, long)]
    pub batch: bool,
    /// End after so many refreshes
    #[arg(short = 'n', long, value_name = "N")]
    pub iterations: Option<NonZeroU64>,
    /// The event to sample, as NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]; see ophelp
    #[arg(short, long, value_name = "SPEC")]
    pub events: Option<String>,
    /// Record callers, as is done anyway without --batch
    #[arg(short = 'g', long)]
    pub callgraph: bool,
    /// Count each thread's time whether it runs or waits, as the event WALL_CLOCK
    #[arg(long)]
    wall_clock: bool,
    /// How user stacks are found
    #[arg(long, value_name = "METHOD")]
    pub unwind: Option<UnwindFlag>,
    /// Show an interpreter's own machine code, not the functions of its language
    #[arg(long)]
    pub native: bool,
    #[command(flatten)]
    help: HelpFlags,
    /// The command to run, and its arguments
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

impl Flags {
    pub fn is_wall_clock(&self) -> bool {
        self.wall_clock || self.events.as_deref().is_some_and(wall_clock::is_named_by)
    }
}

fn window(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|s| (1.0..=600.0).contains(s));
    (seconds.map(Duration::from_secs_f64)).ok_or("give a number of seconds from 1 to 600")
}
