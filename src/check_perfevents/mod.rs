//! `op-check-perfevents`: exits 0 where operf can record.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use events::{Host, Purpose};

use crate::cli::{self, Failure};

/// Exit with status 0 if operf can record on this machine, and else say why not
#[derive(Parser)]
#[command(name = "op-check-perfevents")]
struct Flags {
    /// Also say which event operf would sample
    #[arg(short, long)]
    verbose: bool,
    /// Print the version
    #[arg(long)]
    version: bool,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    let flags = Flags::parse();
    if flags.version {
        return cli::print_version();
    }
    let purpose = Purpose::Sample { callgraph: false };
    let choices =
        events::choose(&[], purpose, &Host::detect(), &perf::Probe).map_err(Failure::new)?;
    if flags.verbose {
        let names = choices
            .events
            .iter()
            .map(|choice| format!("operf can sample {}", choice.event.name));
        let lines: Vec<_> = names
            .chain(choices.notices.iter().map(ToString::to_string))
            .collect();
        writeln!(std::io::stdout(), "{}", lines.join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
