//! `opreport`: where a profile's samples fell.

mod export;
mod flags;
mod plan;
mod rows;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::CommandFactory;
use report::view::{CallGraph, Summary};
use report::{Specification, text, xml};

use crate::cli::{self, Failure};
use crate::reporting::{self, Announce, Output, SelectedProfile, with_progress};
use flags::{Flags, Format};
use plan::Plan;
use rows::{check_stacks, flat_profile, symbol_list};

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
    if let [earlier, later] = &sides[..] {
        earlier.modes.check_comparison(&later.modes)?;
    }
    if plan.format.is_export() {
        export::check(&plan, &sides)?;
    }
    let mut output = early.map_or_else(open, Ok)?;
    match plan.format {
        Format::Text if !plan.by_symbol => write_summary(&plan, &sides, &mut output)?,
        Format::Text | Format::Xml => write_symbols(&plan, &sides, &mut output)?,
        _ => export::write(&plan, &sides, &mut output)?,
    }
    // Freeing a large profile piece by piece takes a good part of the time of its report.
    std::mem::forget(
        sides
            .into_iter()
            .map(|side| side.selection)
            .collect::<Vec<_>>(),
    );
    Ok(ExitCode::SUCCESS)
}

fn select(plan: &Plan, spec: &Specification) -> Result<SelectedProfile> {
    let loaded = reporting::load(spec, &plan.flags.common, Announce::SamplesDirectory)?;
    let mut side = SelectedProfile::select(loaded, spec, &[plan.selection])?;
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

fn write_summary(plan: &Plan, sides: &[SelectedProfile], output: &mut Output) -> Result<()> {
    let selection = &sides[0].selection;
    let header = header(plan, sides)?;
    let summary = Summary::new(selection, plan.threshold, plan.order.reverse);
    let axis = selection.columns.axis()?;
    output.write(|out| {
        out.write_all(header.as_bytes())?;
        text::summary(out, &summary, &selection.columns, axis, &plan.style)
    })
}

fn write_symbols(plan: &Plan, sides: &[SelectedProfile], output: &mut Output) -> Result<()> {
    let columns = &sides[0].selection.columns;
    let xml_options = (plan.format == Format::Xml).then(|| plan.xml_options());
    let header = if xml_options.is_some() {
        String::new()
    } else {
        header(plan, sides)?
    };
    if plan.flags.inclusive {
        sides
            .iter()
            .try_for_each(|side| check_stacks(&side.selection))?;
    }
    let codes: Vec<_> = sides.iter().map(|side| side.code(&plan.naming)).collect();
    let write = |output: &mut Output, print: &dyn Fn(&mut dyn Write) -> std::io::Result<()>| {
        for (side, code) in sides.iter().zip(&codes) {
            side.warn_of_images(code, plan.flags.debug_info);
        }
        let written =
            output.write(|out| out.write_all(header.as_bytes()).and_then(|()| print(out)));
        // XML reads a binary's code only as it prints.
        for (side, code) in sides.iter().zip(&codes) {
            side.warn_of_new_problems(code);
        }
        written
    };

    if plan.flags.callgraph {
        let graph = with_progress("Building the call graph", || {
            let mut list = flat_profile(plan, &codes[0]);
            if plan.flags.debug_info {
                list.add_lines();
            }
            CallGraph::new(&codes[0], list, plan.threshold, &plan.order)
        });
        write(output, &|out| match &xml_options {
            Some(options) => xml::call_graph(out, &graph, columns, options),
            None => text::call_graph(out, &graph, columns.len(), &plan.style),
        })
    } else {
        let list = with_progress("Building the report", || symbol_list(plan, &codes));
        write(output, &|out| match &xml_options {
            Some(options) => xml::symbols(out, &list, columns, options),
            None => text::symbols(out, &list, columns.len(), &plan.style),
        })
    }
}

/// The lines above a text report. It fails if the columns do not fit in one table.
fn header(plan: &Plan, sides: &[SelectedProfile]) -> Result<String> {
    let columns = &sides[0].selection.columns;
    let mut lines = text::header_lines(columns, columns.axis()?);
    if let Some(second) = sides.get(1).map(|side| &side.selection.columns) {
        second.axis()?;
        if !columns.are_comparable_with(second) {
            bail!(Failure::new(
                "profile classes are incompatible\nBoth sides need the same events, and as many \
                 columns: narrow them with event: or --merge."
            ));
        }
        lines.extend(text::comparison_lines(columns, second));
    }
    Ok(lines
        .iter()
        .filter(|_| plan.style.titles)
        .map(|line| format!("{line}\n"))
        .collect())
}
