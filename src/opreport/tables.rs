//! OProfile's own formats: text and XML.

use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;

use analysis::notices::hidden_by_inlining;
use analysis::view::Summary;
use analysis::{Clock, Dimension, is_traced};
use anyhow::{Result, bail};
use load::SelectedProfile;
use profile::{LabelKey, Notice};
use render::text::Style;
use render::{text, xml};

use super::flags::Format;
use super::plan::Plan;
use super::stacks;
use crate::cli::{self, Failure};
use crate::reporting::{CONSOLE, Output, warn_of_filters, warn_of_images, with_progress};

/// Writes `sides`, which are one profile or the two of a comparison.
pub fn write(plan: &Plan, sides: &[SelectedProfile], output: &mut Output) -> Result<()> {
    let selection = &sides[0].selection;
    let columns = &selection.columns;
    let options = (plan.format == Format::Xml).then(|| plan.xml_options(selection));
    let header = match options {
        Some(_) => String::new(),
        None => header(plan, sides)?,
    };
    let lists_functions = plan.by_symbol || options.is_some();
    if !lists_functions && plan.flags.by.is_none() {
        let summary = Summary::new(selection, plan.rows.threshold, plan.rows.order.reverse);
        let dimension = columns.dimension()?;
        return output.write(|out| {
            out.write_all(header.as_bytes())?;
            text::summary(out, &summary, columns, dimension, &plan.style)
        });
    }

    if plan.flags.inclusive {
        stacks::check(sides)?;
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
        // These two may open binaries, whose absence would not matter to the report.
        warn_of_filters(&codes);
        if plan.by_symbol
            && !plan.flags.inline
            && plan.format == Format::Text
            && io::stderr().is_terminal()
        {
            let latest = &codes[codes.len() - 1];
            hidden_by_inlining(latest).iter().for_each(cli::tell);
        }
        written
    };

    let style = &Style {
        clock: clock(plan, sides),
        ..plan.style
    };
    let (rows, width) = (&plan.rows, columns.len());
    if plan.flags.callgraph {
        let graphs = with_progress("Building the call graph", || rows.call_graphs(&codes[0]));
        write(&|out| match &options {
            Some(options) => xml::call_graphs(out, &graphs, columns, options),
            None => text::call_graphs(out, &graphs, width, style),
        })
    } else if let Some(by) = plan.flags.by.filter(|_| !lists_functions) {
        if lists_calls(sides) {
            if !is_traced(&columns[0].event) {
                let cure = format!("event:{} lists the waits.", columns[0].event.name);
                cli::tell(Notice::note("these are the traced calls.").with_cure(cure));
            }
            let summary = with_progress("Building the report", || rows.call_summary(&codes[0]));
            return write(&|out| text::calls(out, &summary, by, style));
        }
        let summary = with_progress("Building the report", || rows.group_summary(&codes));
        write(&|out| text::groups(out, &summary, by, columns, style, plan.is_for_terminal()))
    } else {
        let lists = with_progress("Building the report", || rows.symbol_lists(&codes));
        write(&|out| match &options {
            Some(options) => xml::symbols(out, &lists, columns, options),
            None => text::symbols(out, &lists, width, style),
        })
    }
}

/// Whether groups are shown with the statistics of their calls. Calls must be all that was selected,
/// but that files may also have waits.
fn lists_calls(sides: &[SelectedProfile]) -> bool {
    let [SelectedProfile { selection, .. }] = sides else {
        return false;
    };
    let is_by_file = selection.query.group_by == Some(Dimension::Label(LabelKey::File));
    selection.has_whole_calls() && (is_by_file || is_traced(&selection.columns[0].event))
}

/// A person who has asked for a time by the clock gets intervals by the clock.
fn clock(plan: &Plan, sides: &[SelectedProfile]) -> Option<Clock> {
    let [SelectedProfile { selection, .. }] = sides else {
        return None;
    };
    let (range, window) = (
        selection.query.spec.time_range()?,
        selection.scope.window.as_ref()?,
    );
    (plan.is_for_terminal() && range.goes_by_the_clock()).then(|| Clock::of(window))
}

/// The lines above a text report. It fails if the columns do not fit in one table.
fn header(plan: &Plan, sides: &[SelectedProfile]) -> Result<String> {
    let first = &sides[0].selection;
    let mut lines = text::header_lines(&first.columns, first.columns.dimension()?);
    match sides.get(1).map(|side| &side.selection) {
        None => lines.extend(text::selection_lines(first)),
        Some(second) => {
            second.columns.dimension()?;
            if !first.columns.are_comparable_with(&second.columns) {
                bail!(Failure::new(
                    "profile classes are incompatible\nBoth sides need the same events, and as \
                     many columns: narrow them with event: or --merge."
                ));
            }
            lines.extend(text::comparison_lines(&first.columns, &second.columns));
            for (name, side) in [("First", first), ("Second", second)] {
                let scope = text::selection_lines(side).into_iter();
                lines.extend(scope.map(|line| format!("{name} profile. {line}")));
            }
        }
    }
    lines.extend(first.intervals().map(text::interval_line));
    let shown = lines.iter().filter(|_| plan.style.titles);
    Ok(shown.map(|line| format!("{line}\n")).collect())
}
