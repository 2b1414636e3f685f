//! `ophelp`: lists events, and answers scripts' questions about event specifications.

mod flags;
mod queries;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use events::{CpuType, EventListing, Host, Opener};

use crate::cli::{self, Failure};
use flags::Flags;

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    cli::with_flags(answer)
}

fn answer(flags: Flags) -> Result<ExitCode> {
    let (host, opener) = match &flags.cpu_type {
        Some(id) => (Host::of_type(cpu_type(id)?), None),
        None => (Host::detect(), Some(&perf::Probe as &dyn Opener)),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    match queries::answer(&flags, &host, opener).map_err(Failure::new)? {
        Some(lines) => {
            let mut lines = lines.iter().map(|line| profile::printable(line));
            lines.try_for_each(|line| writeln!(out, "{line}"))?;
        }
        None => list(&mut out, &flags, &host, opener)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn cpu_type(id: &str) -> Result<CpuType, Failure> {
    CpuType::find(id).ok_or_else(|| {
        Failure::new(format!(
            "cpu_type '{id}' is not valid\nRun ophelp --list-cpu-types for those that are."
        ))
    })
}

fn list(
    out: &mut impl Write,
    flags: &Flags,
    host: &Host,
    opener: Option<&dyn Opener>,
) -> Result<()> {
    let listing = match opener {
        _ if flags.tracepoints => EventListing::of_tracepoints(host),
        Some(opener) => EventListing::of_machine(host, opener),
        None => EventListing::of_type(host),
    };
    let mut listing = listing.map_err(Failure::new)?;
    if let Some(words) = &flags.search {
        if !flags.tracepoints && opener.is_some() {
            match EventListing::of_tracepoints(host) {
                Ok(tracepoints) => listing.events.extend(tracepoints.events),
                Err(error) => listing.remarks.push(error.to_string()),
            }
        }
        listing.events = events::matching_events(listing.events, words);
        if listing.events.is_empty() {
            let remarks = listing.remarks.join("\n");
            return Err(Failure::new(format!("No event matches '{words}'.\n{remarks}")).into());
        }
    }
    if flags.xml {
        events::write_listing_xml(out, &listing, host)?;
    } else {
        events::write_listing(out, &listing, host)?;
    }
    Ok(())
}
