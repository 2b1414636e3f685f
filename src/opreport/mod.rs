//! `opreport`: where a profile's samples fell.

mod changes;
pub(crate) mod explain;
mod export;
mod flags;
mod llvm_profile;
mod plan;
mod stacks;
mod tables;

use std::collections::BTreeSet;
use std::process::ExitCode;

use analysis::notices::{changed_total, unnamed_runtimes};
use anyhow::Result;
use clap::CommandFactory;
use load::{ReadFor, SelectedProfile};

use crate::cli;
use crate::reporting::{self, Announce, CONSOLE, Output};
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
        path if plan.embeds_code() => Output::private(path.as_deref()),
        Some(path) => Output::file(path),
        None => Ok(Output::stdout()),
    };
    // OProfile empties the file at once, so a script never parses the report of an earlier run.
    let early = (!plan.format.is_export()).then(open).transpose()?;
    let loaded = plan.queries.iter().map(|query| {
        reporting::load(
            query.clone(),
            &plan.flags.common,
            Announce::SamplesDirectory,
            purpose(&plan),
        )
    });
    let loaded = loaded.collect::<Result<_>>()?;
    let mut sides = SelectedProfile::of_sides(loaded, CONSOLE).map_err(reporting::load_failure)?;
    stacks::keep_ends(&plan, &mut sides)?;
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
        _ if plan.format == Format::LlvmProfile => llvm_profile::write(&plan, &sides[0], open)?,
        true => export::write(&plan, &sides, None, &mut open()?)?,
        false if plan.flags.explain => explain::write(&plan, &sides[0], &mut open()?)?,
        false => tables::write(&plan, &sides, &mut open()?)?,
    }
    if let [before, after] = &sides[..]
        && plan.is_for_terminal()
        && !plan.flags.changes
    {
        changed_total(&before.selection, &after.selection)
            .iter()
            .for_each(cli::tell);
    }
    plan.format_hint().iter().for_each(cli::tell);
    let hints = sides
        .iter()
        .flat_map(|side| unnamed_runtimes(&side.selection));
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

fn purpose(plan: &Plan) -> ReadFor {
    let is_page = plan.format == Format::Html;
    if plan.flags.changes || is_page && plan.queries.len() > 1 {
        ReadFor::Changes
    } else if plan.flags.explain
        || is_page && (plan.flags.by.is_none() || plan.queries[0].needs_timeline())
    {
        ReadFor::Everything
    } else if plan.format.is_export()
        || plan.flags.callgraph
        || plan.flags.inclusive
        || plan.flags.stack_begins.is_some()
        || plan.flags.stack_ends.is_some()
    {
        ReadFor::Report
    } else {
        ReadFor::Flat
    }
}
