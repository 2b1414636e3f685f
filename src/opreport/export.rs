//! The formats beyond OProfile's text and XML.

use std::io::{self, IsTerminal};
use std::path::Path;

use analysis::changes::Changes;
use analysis::view::{Grouped, Part, SymbolList};
use analysis::{Breakdown, CallerInfo, NamedCode, Naming, Reach};
use anyhow::{Result, bail};
use load::SelectedProfile;
use render::export;
use render::export::{Export, ExportInput, GroupsAs, JsonFields, Page};

use super::flags::{Flags, Format};
use super::plan::Plan;
use super::{groups, rows};
use crate::cli;
use crate::reporting::{
    CONSOLE, Output, list, runtime_hints, tell_time, warn_of_images, with_progress,
};

/// Fails if the format cannot hold `sides`.
pub fn check(plan: &Plan, sides: &[SelectedProfile]) -> Result<()> {
    let selections: Vec<_> = sides.iter().map(|side| &side.selection).collect();
    let events: Vec<_> = selections.iter().map(|s| analysis::events(s)).collect();
    let titles = |side: usize| {
        let titles = events[side]
            .iter()
            .map(|event| analysis::event_title(event));
        titles.collect::<Vec<_>>().join(", ")
    };
    if matches!(plan.format, Format::Folded | Format::Flamegraph)
        && let Some(side) = events.iter().position(|events| events.len() > 1)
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
        } else if plan.threshold > 0.0 && !before.columns.are_comparable_with(&after.columns) {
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
        selections.into_iter().try_for_each(rows::check_stacks)?;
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
    let listed = (plan.threshold > 0.0).then(|| rows::symbol_list(plan, &codes));
    let inputs = sides.iter().zip(&codes).map(|(side, code)| ExportInput {
        code,
        sources: (side.sources())
            .with_directories(list(&flags.search_dirs), list(&flags.base_dirs)),
        warnings: warnings(side),
    });
    let breakdowns = groups::breakdowns(plan, sides);
    let paired_by = (plan.format == Format::Html).then_some(naming.demangling);
    let long_names = flags.long_filenames;
    let mut export = Export::paired(inputs.collect(), listed.as_ref(), long_names, paired_by);
    let groups_as = match plan.format {
        Format::Json | Format::Pprof => GroupsAs::Labels,
        Format::Folded => GroupsAs::Frames,
        _ => GroupsAs::NamedFrames,
    };
    export.divide(&breakdowns, groups_as);
    export.changes = changes;

    let shows_only_stacks = !matches!(plan.format, Format::Json | Format::Html);
    if let Some(lack) = export.lack_of_stacks().filter(|_| shows_only_stacks) {
        cli::tell(format!(
            "warning: {lack}. Record with operf --callgraph to see them."
        ));
    }
    if plan.format == Format::Flamegraph && export.is_empty() {
        bail!("the filters leave no samples to draw.");
    }
    match plan.format {
        Format::Folded => {
            (sides.iter()).for_each(|side| tell_time(&side.selection.narrowed));
            output.write(|out| export::folded(out, &export))
        }
        Format::Flamegraph => output.write(|out| export::flame_graph(out, &export)),
        Format::Pprof => output.write(|out| export::pprof(out, &export, flags.debug_info)),
        Format::Json => {
            let lists = || codes.iter().map(|code| symbols(plan, code)).collect();
            let lists: Vec<_> = with_progress("Building the report", lists);
            let grouped = codes.iter().zip(&breakdowns);
            let grouped = Vec::from_iter(grouped.map(|(code, by)| grouped_symbols(plan, code, by)));
            let fields = JsonFields {
                address: plan.style.address,
                debug_info: flags.debug_info,
            };
            output.write(|out| export::grouped_json(out, &export, (&lists, &grouped), fields))
        }
        Format::Html => {
            let page = with_progress("Reading sources and code", || Page::new(&export));
            let words = flags.words.iter().map(|word| word.display().to_string());
            let page = page.with_command(selecting_flags(flags), words.collect());
            output.write(|out| page.write(out))
        }
        Format::Text | Format::Xml => unreachable!("these are not exports"),
    }?;
    for (side, code) in sides.iter().zip(&codes) {
        warn_of_images(side, code, needs_lines);
    }
    Ok(())
}

/// The flags that decide which samples a report has, and where their names come from.
fn selecting_flags(flags: &Flags) -> Vec<String> {
    let (common, naming) = (&flags.common, &flags.naming);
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
    ];
    let values = values.map(|(name, value)| Some(format!("--{name}={}", value?.display())));
    let switches = [
        ("exclude-dependent", naming.exclude_dependent),
        ("inline", flags.inline),
    ];
    let switches = switches.map(|(name, is_on)| is_on.then(|| format!("--{name}")));
    values.into_iter().chain(switches).flatten().collect()
}

/// One side's flat profile, whole: the export leaves out what is below the threshold.
fn symbols<'a>(plan: &Plan, code: &'a NamedCode<'a>) -> SymbolList<'a> {
    let mut list = rows::flat_profile(plan, code);
    rows::complete(plan, &mut list, Part::whole(code));
    list
}

fn grouped_symbols<'a>(
    plan: &Plan,
    code: &'a NamedCode<'a>,
    breakdown: &'a Breakdown,
) -> Grouped<'a, SymbolList<'a>> {
    let mut lists = SymbolList::grouped(code, breakdown, plan.flags.inclusive);
    for (group, list) in &mut lists {
        rows::complete(plan, list, Part::of_group(code, group));
        list.sum_by_event(code.selection);
        list.sort(&plan.order);
    }
    lists
}

/// The warnings to put into the file, whose reader sees neither stderr nor the session's directory.
fn warnings(SelectedProfile { selection, .. }: &SelectedProfile) -> Vec<String> {
    let mut warnings = analysis::shortcomings(&selection.profile, Some(Path::new("SESSION_DIR")));
    warnings.extend(runtime_hints(selection));
    let percent = 100.0 * selection.share_of_cut_stacks();
    if selection.stacks() == CallerInfo::Recorded && percent >= 1.0 {
        warnings.push(format!(
            "{percent:.0}% of the stacks lack their outer frames, so the totals of outer \
             functions are too low."
        ));
    }
    warnings
}
