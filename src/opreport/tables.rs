//! OProfile's own formats: text and XML.

use std::io::{self, Write};
use std::mem::ManuallyDrop;

use analysis::Breakdown;
use analysis::view::{Part, Summary};
use anyhow::{Result, bail};
use load::SelectedProfile;
use render::{text, xml};

use super::flags::Format;
use super::plan::Plan;
use super::{groups, rows};
use crate::cli::Failure;
use crate::reporting::{CONSOLE, Output, tell_python, warn_of_images, with_progress};

/// Writes `sides`, which are one profile or the two of a comparison.
pub fn write(plan: &Plan, sides: &[SelectedProfile], output: &mut Output) -> Result<()> {
    let breakdowns = groups::breakdowns(plan, sides);
    let selection = &sides[0].selection;
    let columns = &selection.columns;
    let options = (plan.format == Format::Xml).then(|| plan.xml_options(selection));
    let header = match options {
        Some(_) => String::new(),
        None => header(plan, sides, &breakdowns)?,
    };
    let lists_functions = plan.by_symbol || options.is_some();
    if !lists_functions && breakdowns.is_empty() {
        let summary = Summary::new(selection, plan.threshold, plan.order.reverse);
        let axis = columns.axis()?;
        return output.write(|out| {
            out.write_all(header.as_bytes())?;
            text::summary(out, &summary, columns, axis, &plan.style)
        });
    }

    if plan.flags.inclusive {
        (sides.iter()).try_for_each(|side| rows::check_stacks(&side.selection))?;
    }
    // Freeing all their names would take a good part of the time of a long report.
    let codes = ManuallyDrop::new(Vec::from_iter(
        sides.iter().map(|side| side.code(&plan.naming, CONSOLE)),
    ));
    let mut write = |print: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        for (side, code) in sides.iter().zip(&*codes) {
            warn_of_images(side, code, plan.flags.debug_info);
        }
        let written =
            output.write(|out| out.write_all(header.as_bytes()).and_then(|()| print(out)));
        // XML reads a binary's code only as it prints.
        for (side, code) in sides.iter().zip(&*codes) {
            side.warn_of_new_problems(code, CONSOLE);
        }
        if let ([code], true) = (&codes[..], plan.flags.inclusive) {
            tell_python(code);
        }
        written
    };

    let (code, width, style) = (&codes[0], columns.len(), &plan.style);
    let (listing, linking) = ("Building the report", "Building the call graph");
    match (breakdowns.first(), plan.flags.callgraph) {
        (None, false) => {
            let list = with_progress(listing, || rows::symbol_list(plan, &codes));
            write(&|out| match &options {
                Some(options) => xml::symbols(out, &list, columns, options),
                None => text::symbols(out, &list, width, style),
            })
        }
        (None, true) => {
            let graph = with_progress(linking, || {
                rows::call_graph(plan, rows::flat_profile(plan, code), Part::whole(code))
            });
            write(&|out| match &options {
                Some(options) => xml::call_graph(out, &graph, columns, options),
                None => text::call_graph(out, &graph, width, style),
            })
        }
        (Some(_), false) if !lists_functions => {
            let summary = with_progress(listing, || groups::summary(plan, &codes, &breakdowns));
            write(&|out| text::groups(out, &summary, columns, style, plan.is_for_terminal()))
        }
        (Some(Breakdown { by, .. }), false) => {
            let lists = with_progress(listing, || groups::symbol_lists(plan, &codes, &breakdowns));
            write(&|out| match &options {
                Some(options) => xml::grouped_symbols(out, &lists, columns, options),
                None => text::grouped_symbols(out, (*by, &lists), width, style),
            })
        }
        (Some(breakdown), true) => {
            let graphs = with_progress(linking, || groups::call_graphs(plan, code, breakdown));
            write(&|out| match &options {
                Some(options) => xml::grouped_call_graphs(out, &graphs, columns, options),
                None => text::grouped_call_graphs(out, (breakdown.by, &graphs), width, style),
            })
        }
    }
}

/// The lines above a text report. It fails if the columns do not fit in one table.
fn header(plan: &Plan, sides: &[SelectedProfile], breakdowns: &[Breakdown]) -> Result<String> {
    let first = &sides[0].selection;
    let mut lines = text::header_lines(&first.columns, first.columns.axis()?);
    match sides.get(1).map(|side| &side.selection) {
        None => lines.extend(text::scope_lines(first)),
        Some(second) => {
            second.columns.axis()?;
            if !first.columns.are_comparable_with(&second.columns) {
                bail!(Failure::new(
                    "profile classes are incompatible\nBoth sides need the same events, and as \
                     many columns: narrow them with event: or --merge."
                ));
            }
            lines.extend(text::comparison_lines(&first.columns, &second.columns));
            for (name, side) in [("First", first), ("Second", second)] {
                let scope = text::scope_lines(side).into_iter();
                lines.extend(scope.map(|line| format!("{name} profile. {line}")));
            }
        }
    }
    lines.extend(breakdowns.first().and_then(text::interval_line));
    let shown = lines.iter().filter(|_| plan.style.titles);
    Ok(shown.map(|line| format!("{line}\n")).collect())
}
