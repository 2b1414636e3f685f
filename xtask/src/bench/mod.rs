//! Measures the tools beside perf, and checks each report that it measures.

mod changes;
mod compiler;
mod continuous;
mod explain;
mod harness;
mod history;
mod interpreters;
mod java;
mod naming;
mod probes;
mod recording;
mod reports;
mod runtimes;
mod servers;
mod table;
mod timeline;
mod tracing;
mod wall_clock;

use anyhow::Result;

use self::harness::{Bench, Options};

type Group = (&'static str, fn(&Bench) -> Result<()>);

const GROUPS: &[Group] = &[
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
    ("disk", history::disk),
    ("sessions", history::many_sessions),
    ("proportion", history::in_proportion),
    ("top", continuous::live_view),
    ("switches", wall_clock::switches),
    ("calls", tracing::calls),
    ("probes", probes::traced_function),
    ("timeline", timeline::ordinary_recordings),
    ("long", timeline::long_loop),
    ("report", reports::beside_perf_report),
    ("explain", explain::findings),
    ("python", reports::python_lines),
    ("jvm", reports::libjvm),
    ("stacks", reports::many_stacks),
    ("names", naming::names),
    ("whole", naming::whole_stacks),
    ("annotate", naming::stripped_assembly),
    ("pgo", compiler::gains),
    ("runtimes", runtimes::runtimes),
    ("cpython", interpreters::cpython),
    ("java", java::names),
    ("servers", servers::rotation),
    ("alarms", changes::false_alarms),
];

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    options: Options,
    /// Run only these groups
    #[arg(value_parser = Vec::from_iter(GROUPS.iter().map(|group| group.0)))]
    groups: Vec<String>,
}

/// Prints a Markdown table. A missed target is a row like any other; a wrong report is an error.
pub fn run(flags: &Flags) -> Result<()> {
    println!("| Work | Ours | Compared with | Ratio | Target |\n|---|---|---|---|---|");
    let chosen = |name: &str| flags.groups.is_empty() || flags.groups.iter().any(|g| g == name);
    GROUPS
        .iter()
        .filter(|(name, _)| chosen(name))
        .try_for_each(|(_, group)| group(&Bench::new(&flags.options)?))
}
