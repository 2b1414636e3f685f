//! `--format=llvm-profile`: which binary it is about, and why one cannot be used.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use analysis::view::{Executions, SymbolList, SymbolRow};
use analysis::{NamedCode, Naming, SampleSelection, share};
use anyhow::{Result, bail};
use load::SelectedProfile;
use profile::{ImageId, Notice, Unit};
use render::export;

use super::plan::Plan;
use crate::cli;
use crate::reporting::{CONSOLE, Output, tell_time, warn_of_filters, with_progress};

const HOW_TO_BUILD: &str = "Build it with clang -gline-tables-only -fdebug-info-for-profiling, or \
                            with rustc -Cdebuginfo=1 -Zdebug-info-for-profiling, and record again.";
/// How many binaries an error offers to choose from.
const MOST_OFFERED: usize = 5;
/// Any program has a few samples without lines, as in the stubs that lead to libraries.
const TOLERATED_WITHOUT_LINES: f64 = 0.05;

/// Writes the profile. The output is opened last, so a refusal leaves an earlier profile whole.
pub fn write(
    plan: &Plan,
    side: &SelectedProfile,
    open: impl FnOnce() -> Result<Output>,
) -> Result<()> {
    let selection = &side.selection;
    check_event(selection)?;
    check_one_binary(selection)?;
    tell_time(&selection.scope);
    let naming = Naming {
        by_build: true,
        ..plan.naming.clone()
    };
    let code = side.code(&naming, CONSOLE);
    warn_of_filters(std::slice::from_ref(&code));
    let mut list = SymbolList::new(&code);
    list.apply_threshold(plan.rows.threshold);
    list.add_details(&code);
    let executions = count(&code, &list);
    side.warn_of_new_problems(&code, CONSOLE);
    let executions = executions?;
    open()?.write(|out| export::llvm_profile(out, &executions))
}

fn check_event(selection: &SampleSelection) -> Result<()> {
    let is_running = (selection.scope.label_words.iter()).any(|word| word == "state:running");
    for event in selection.columns.events() {
        let name = &event.name;
        match event.unit {
            Unit::WallTime if !is_running => {
                bail!(
                    "{name} includes waits, and a compiler needs the code that ran. Add state:running."
                )
            }
            Unit::Calls | Unit::CallTime => {
                bail!("{name} has only the traced calls, and a compiler needs samples of all code.")
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_one_binary(selection: &SampleSelection) -> Result<()> {
    let mut by_binary = BTreeMap::<_, u64>::new();
    for sample in &selection.samples {
        let sum = (by_binary.entry(selection.name_of(sample.leaf.image).id)).or_default();
        *sum = sum.saturating_add(sample.count);
    }
    if by_binary.len() > 1 {
        let mut binaries = Vec::from_iter(by_binary);
        binaries.sort_by_key(|&(_, samples)| Reverse(samples));
        let offers = binaries.iter().take(MOST_OFFERED).map(|&(name, samples)| {
            let path = selection.name(name).recorded.to_string_lossy();
            format!("\n{samples:9} {}", profile::printable(&path))
        });
        bail!(cli::Failure::new(format!(
            "a compiler's profile is of one binary, and {} have samples. Add the path of one to \
             the command. These have the most:{}",
            binaries.len(),
            String::from_iter(offers)
        )));
    }
    Ok(())
}

/// Counts the newest build whose file is still there. The lines of the others may have moved since.
fn count(code: &NamedCode, list: &SymbolList) -> Result<Executions> {
    let Some(first) = list.rows.first() else {
        bail!("the filters leave no samples.");
    };
    let path = first.function.image_name.recorded.display();
    let is_listed = |image| list.rows.iter().any(|row| row.function.image == image);
    let builds = code.images().filter(|&(image, _)| is_listed(image));
    let found = builds.filter_map(|(image, symbols)| Some((image, symbols, symbols.binary()?)));
    let age = |image: ImageId| (code.selection.profile.image(image).mtime, image);
    let Some((image, symbols, binary)) = found.max_by_key(|&(image, ..)| age(image)) else {
        bail!(
            "a compiler's profile needs the build of {path} that was recorded, and that was not \
             found. Name its directory with --image-path, or record again."
        );
    };
    if symbols.is_go() {
        bail!("{path} is a Go program, and go build -pgo reads --format=pprof.");
    } else if binary.instruction_set().is_none() {
        bail!(
            "{path} is not for x86-64, aarch64, 64-bit POWER or s390x, whose code can be decoded."
        );
    } else if !symbols.has_debug_info() {
        bail!("{path} has no line tables. {HOW_TO_BUILD}");
    }
    let rows = Vec::from_iter(list.rows.iter().filter(|row| row.function.image == image));
    let executions = with_progress("Reading source lines", || {
        Executions::new(code, image, &rows)
    });
    if executions.placed_samples == 0 {
        bail!(
            "{path} has no line tables that say where its sampled functions start. {HOW_TO_BUILD}"
        );
    }

    let (all, of_build) = (samples(&list.rows), samples(rows));
    if of_build < all {
        cli::tell(Notice::warning(format!(
            "{} of {all} samples are of other builds of {path}, and are left out.",
            all - of_build
        )));
    }
    let unplaced = of_build.saturating_sub(executions.placed_samples);
    if share(unplaced, of_build) > TOLERATED_WITHOUT_LINES {
        let evidence = format!(
            "{unplaced} of the {of_build} samples in {path} are in code without usable line \
             tables, and are left out."
        );
        cli::tell(Notice::warning(evidence).with_cure(HOW_TO_BUILD));
    }
    Ok(executions)
}

fn samples<'a>(rows: impl IntoIterator<Item = &'a SymbolRow<'a>>) -> u64 {
    (rows.into_iter()).fold(0, |sum, row| sum.saturating_add(row.counts.get(0)))
}
