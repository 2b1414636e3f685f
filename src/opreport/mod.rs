//! `opreport`: where a profile's samples fell.

mod changes;
mod export;
mod flags;
mod groups;
mod plan;
mod rows;
mod tables;

use std::collections::BTreeSet;
use std::process::ExitCode;

use analysis::{SampleSelection, Specification};
use anyhow::Result;
use clap::CommandFactory;
use load::{Purpose, SelectedProfile};

use crate::cli;
use crate::reporting::{self, Announce, Output};
use flags::{Flags, Format};
use plan::Plan;

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    reporting::with_temporary_directory(|| cli::with_flags(report))
}

fn report(flags: Flags) -> Result<ExitCode> {
    let plan = Plan::resolve(flags)?;
    let open = || match &plan.flags.output_file {
        Some(path) => Output::file(path),
        None => Ok(Output::stdout()),
    };
    // OProfile empties the file at once, so a script never parses the report of an earlier run.
    let early = (!plan.format.is_export()).then(open).transpose()?;
    let mut sides = Vec::new();
    for spec in [&plan.request.first]
        .into_iter()
        .chain(&plan.request.second)
    {
        sides.push(select(&plan, spec)?);
    }
    if plan.flags.naming.splits_unnamed() || plan.format == Format::Html {
        let selections = sides.iter_mut().map(|side| &mut side.selection);
        SampleSelection::split_unnamed(&mut Vec::from_iter(selections));
    }
    if let [earlier, later] = &sides[..] {
        earlier.modes.check_comparison(&later.modes)?;
    }
    if plan.format.is_export() && !plan.flags.changes {
        export::check(&plan, &sides)?;
    }
    let open = || early.map_or_else(open, Ok);
    let mut status = ExitCode::SUCCESS;
    match plan.format.is_export() {
        _ if plan.flags.changes => status = changes::write(&plan, &sides, open)?,
        true => export::write(&plan, &sides, None, &mut open()?)?,
        false => tables::write(&plan, &sides, &mut open()?)?,
    }
    if let [before, after] = &sides[..]
        && plan.is_for_terminal()
        && !plan.flags.changes
    {
        changes::suggest(&before.selection, &after.selection);
    }
    let hints = sides
        .iter()
        .flat_map(|side| reporting::runtime_hints(&side.selection));
    BTreeSet::from_iter(hints).iter().for_each(cli::tell);
    // Freeing a large profile piece by piece takes a good part of the time of its report.
    std::mem::forget(
        sides
            .into_iter()
            .map(|side| side.selection)
            .collect::<Vec<_>>(),
    );
    Ok(status)
}

fn select(plan: &Plan, spec: &Specification) -> Result<SelectedProfile> {
    let is_page = plan.format == Format::Html;
    let purpose = match plan.flags.by {
        by if plan.flags.changes || is_page && plan.request.second.is_some() => {
            Purpose::Changes(by)
        }
        Some(by) => Purpose::Breakdown(by),
        None if is_page => Purpose::Copy,
        None => Purpose::Totals,
    };
    let loaded = reporting::load(
        spec,
        &plan.flags.common,
        Announce::SamplesDirectory,
        purpose,
    )?;
    let mut side = reporting::select(loaded, spec, &[plan.selection])?;
    // A method's versions are numbered differently in each run.
    if plan.request.second.is_some() || reporting::merges_jit(&plan.flags.merge) {
        side.selection.merge_jit();
    }
    if plan.style.long_names {
        // The place where an archive file was unpacked is of no use to the reader.
        let roots = spec
            .archives
            .iter()
            .chain(&plan.flags.common.root)
            .filter(|root| root.is_dir());
        let roots: Vec<_> = roots.filter_map(|root| root.canonicalize().ok()).collect();
        side.selection.show_roots(&roots);
    }
    Ok(side)
}
