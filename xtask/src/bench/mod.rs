//! Measures the tools beside perf, and checks each report that it measures.

mod changes;
mod continuous;
mod harness;
mod interpreters;
mod java;
mod naming;
mod recording;
mod reports;
mod runtimes;
mod table;
mod timeline;
mod wall_clock;

use std::path::PathBuf;

use anyhow::Result;

use self::harness::Bench;

type Group = (&'static str, fn(&Bench) -> Result<()>);

const GROUPS: [Group; 26] = [
    ("start", recording::start),
    ("cost", recording::cost),
    ("sample", recording::each_further_sample),
    ("dwarf", recording::unwinding),
    ("slowdown", recording::slowdown),
    ("growth", recording::growth),
    ("replay", recording::replay),
    ("spread", recording::spread_unwinding),
    ("rotate", continuous::ten_minutes),
    ("month", continuous::month),
    ("week", continuous::week),
    ("top", continuous::live_view),
    ("switches", wall_clock::switches),
    ("timeline", timeline::ordinary_recordings),
    ("long", timeline::long_loop),
    ("report", reports::beside_perf_report),
    ("python", reports::python_lines),
    ("jvm", reports::libjvm),
    ("stacks", reports::many_stacks),
    ("names", naming::names),
    ("whole", naming::whole_stacks),
    ("runtimes", runtimes::runtimes),
    ("cpython", interpreters::cpython),
    ("java", java::names),
    ("java-rotate", java::rotation),
    ("alarms", changes::false_alarms),
];

#[derive(clap::Args)]
pub struct Flags {
    /// How many times each command runs; the median counts
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Measure the tools and `synthetic` in DIR, instead of making a release build
    #[arg(long, value_name = "DIR")]
    tools: Option<PathBuf>,
    /// The directory with the operf and opreport of an earlier build, for the groups timeline and stacks
    #[arg(long, value_name = "DIR")]
    earlier: Option<PathBuf>,
    /// Run only these groups
    #[arg(value_parser = GROUPS.map(|(name, _)| name))]
    groups: Vec<String>,
}

/// Prints a Markdown table. A missed target is a row like any other; a wrong report is an error.
pub fn run(flags: &Flags) -> Result<()> {
    println!("| Work | Ours | Compared with | Ratio | Target |\n|---|---|---|---|---|");
    let chosen = |name: &str| flags.groups.is_empty() || flags.groups.iter().any(|g| g == name);
    GROUPS
        .iter()
        .filter(|(name, _)| chosen(name))
        .try_for_each(|(_, group)| group(&Bench::new(flags)?))
}
