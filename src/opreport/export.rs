//! The formats beyond OProfile's text and XML.

use std::io::{self, IsTerminal};
use std::path::Path;

use analysis::changes::Changes;
use analysis::notices::{cut_totals, missing_stacks, shortcomings, unnamed_runtimes};
use analysis::{Naming, Reach, SampleSelection};
use anyhow::{Result, bail};
use load::SelectedProfile;
use profile::Notice;
use render::export;
use render::export::{Export, ExportInput, GroupsAs, Json, Page, PageCommand};

use super::flags::Format;
use super::plan::Plan;
use super::stacks;
use crate::cli;
use crate::reporting::{
    CONSOLE, Output, list, tell_time, warn_of_filters, warn_of_images, with_progress,
};

/// Fails if the format cannot hold `sides`.
pub fn check(plan: &Plan, sides: &[SelectedProfile]) -> Result<()> {
    let selections: Vec<_> = sides.iter().map(|side| &side.selection).collect();
    let events: Vec<_> = selections.iter().map(|s| s.columns.events()).collect();
    let titles = |side: usize| {
        let titles = events[side]
            .iter()
            .map(|event| analysis::event_title(event));
        titles.collect::<Vec<_>>().join(", ")
    };
    if matches!(
        plan.format,
        Format::Folded | Format::Flamegraph | Format::LlvmProfile
    ) && let Some(side) = events.iter().position(|events| events.len() > 1)
    {
        bail!(
            "this format holds one event, and the profile has {}. Choose one with event:, count: \
             or unit-mask:.",
            titles(side)
        );
    }
    if let [before, after] = selections[..] {
        let kinds = |side: usize| events[side].iter().map(|e| (&e.name, e.unit_mask));
        if plan.format == Format::Pprof {
            bail!(
                "a pprof file holds one profile. Write one for each side, and compare them with \
                 pprof -diff_base."
            );
        } else if !kinds(0).eq(kinds(1)) {
            let (before, after) = (titles(0), titles(1));
            bail!("cannot compare {before} with {after}. Choose the same events with event:.");
        } else if plan.rows.threshold > 0.0 && !before.columns.are_comparable_with(&after.columns) {
            bail!("--threshold compares column by column: give both sides the same with --merge.");
        }
    }
    if plan.format == Format::Pprof
        && plan.flags.output_file.is_none()
        && io::stdout().is_terminal()
    {
        bail!("a pprof file is binary, and is not written to a terminal. Use -o FILE.");
    }
    if plan.flags.inclusive {
        stacks::check(sides)?;
    }
    Ok(())
}

/// Writes `sides`, which are one profile or the two of a comparison.
pub fn write(
    plan: &Plan,
    sides: &[SelectedProfile],
    changes: Option<&Changes>,
    output: &mut Output,
) -> Result<()> {
    let flags = &plan.flags;
    let needs_lines = plan.format == Format::Html || flags.debug_info;
    let naming = Naming {
        reach: Reach::Stacks,
        by_build: plan.naming.by_build || needs_lines && plan.format != Format::Json,
        ..plan.naming.clone()
    };
    let codes: Vec<_> = sides
        .iter()
        .map(|side| side.code(&naming, CONSOLE))
        .collect();
    warn_of_filters(&codes);
    let inputs = sides.iter().zip(&codes).map(|(side, code)| ExportInput {
        code,
        notices: embedded_notices(&side.selection),
    });
    let groups_as = match plan.format {
        Format::Json | Format::Pprof => GroupsAs::Labels,
        Format::Folded => GroupsAs::Frames,
        _ => GroupsAs::NamedFrames,
    };
    let export = Export::new(inputs.collect(), &plan.rows, groups_as);

    if !matches!(plan.format, Format::Json | Format::Html) {
        let missing = sides
            .iter()
            .find_map(|side| missing_stacks(&side.selection));
        missing.iter().for_each(cli::tell);
    }
    if plan.format == Format::Flamegraph && export.is_empty() {
        bail!("the filters leave no samples to draw.");
    }
    let names_a_caller = codes
        .iter()
        .any(|code| code.functions.iter().any(|f| f.is_selected));
    if flags.naming.include_symbols.is_some()
        && !flags.inclusive
        && export.is_empty()
        && names_a_caller
    {
        let notice =
            Notice::warning("no sample is left in the functions of --include-symbols themselves.");
        cli::tell(
            notice.with_cure("--stack-begins keeps the samples of all that a function calls."),
        );
    }
    match plan.format {
        Format::Folded => {
            (sides.iter()).for_each(|side| tell_time(&side.selection.scope));
            output.write(|out| export::folded(out, &export))
        }
        Format::Flamegraph => output.write(|out| export::flame_graph(out, &export)),
        Format::Pprof => output.write(|out| export::pprof(out, &export)),
        Format::Json => {
            let mut json = with_progress("Building the report", || {
                Json::new(&export, plan.style.address, changes)
            });
            json.findings = (flags.explain).then(|| super::explain::json(plan, &codes[0]));
            output.write(|out| json.write(out))
        }
        Format::Html => {
            let search = |side: &SelectedProfile| {
                (side.sources()).with_directories(list(&flags.search_dirs), list(&flags.base_dirs))
            };
            let sources = (!flags.no_sources).then(|| Vec::from_iter(sides.iter().map(search)));
            let words = flags.words.iter().map(|word| word.display().to_string());
            let command = PageCommand {
                flags: selecting_flags(plan),
                specification: words.collect(),
            };
            let page = with_progress("Reading sources and code", || {
                Page::new(&export, sources.as_deref(), command)
            });
            output.write(|out| page.write(out))
        }
        Format::Text | Format::Xml | Format::LlvmProfile => {
            unreachable!("these have their own writers")
        }
    }?;
    for (side, code) in sides.iter().zip(&codes) {
        warn_of_images(side, code, needs_lines);
    }
    Ok(())
}

/// The flags that decide which samples a report has, and where their names come from.
pub(super) fn selecting_flags(plan: &Plan) -> Vec<String> {
    let flags = &plan.flags;
    let (common, naming) = (&flags.common, &flags.naming);
    let demangle = (naming.demangle != "normal").then_some(naming.demangle.as_ref());
    let values = [
        (
            "session-dir",
            common.session_dir.as_deref().map(Path::as_os_str),
        ),
        ("root", common.root.as_deref().map(Path::as_os_str)),
        ("image-path", common.image_path.as_deref()),
        ("include-symbols", naming.include_symbols.as_deref()),
        ("exclude-symbols", naming.exclude_symbols.as_deref()),
        ("merge", flags.merge.as_deref()),
        ("demangle", demangle),
        ("stack-begins", flags.stack_begins.as_deref()),
        ("stack-ends", flags.stack_ends.as_deref()),
    ];
    let values = values.map(|(name, value)| Some(format!("--{name}={}", value?.display())));
    let switches = [
        ("exclude-dependent", naming.exclude_dependent),
        ("inline", plan.naming.inline),
        ("long-filenames", flags.long_filenames),
        ("debuginfod", common.debuginfod),
        ("native", naming.native),
    ];
    let switches = switches.map(|(name, is_on)| is_on.then(|| format!("--{name}")));
    values.into_iter().chain(switches).flatten().collect()
}

/// The notices to put into the file, whose reader sees neither stderr nor the session's directory.
fn embedded_notices(selection: &SampleSelection) -> Vec<Notice> {
    let mut notices = shortcomings(&selection.profile, Some(Path::new("SESSION_DIR")));
    notices.extend(unnamed_runtimes(selection));
    notices.extend(cut_totals(selection));
    notices
}
