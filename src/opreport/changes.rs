//! `--changes` and `--fail-above`.

use std::process::ExitCode;

use analysis::changes::{ChangeOptions, Changes};
use analysis::{NamedCode, Naming, Pairing, PairingRule, Reach};
use anyhow::Result;
use load::SelectedProfile;
use render::text;

use super::flags::Format;
use super::plan::Plan;
use super::{export, stacks};
use crate::cli::{self, tell};
use crate::reporting::{CONSOLE, Output, warn_of_filters, warn_of_images, with_progress};

const ABOVE_THE_LIMIT: u8 = 3;

/// Writes the changes between the two `sides`. `open` is called once they are known.
pub fn write(
    plan: &Plan,
    sides: &[SelectedProfile],
    open: impl FnOnce() -> Result<Output>,
) -> Result<ExitCode> {
    if plan.flags.inclusive {
        stacks::check(sides)?;
    }
    let naming = Naming {
        reach: Reach::Stacks,
        ..plan.naming.clone()
    };
    let codes: [NamedCode; 2] = [0, 1].map(|side| sides[side].code(&naming, CONSOLE));
    // The export names the functions again, and warns then.
    if plan.format != Format::Json {
        warn_of_filters(&codes);
    }
    let threshold = match plan.flags.threshold {
        Some(_) => plan.rows.threshold,
        None => ChangeOptions::default().threshold,
    };
    let options = ChangeOptions {
        inclusive: plan.flags.inclusive,
        by: plan.flags.by,
        threshold,
    };
    let changes = with_progress("Comparing", || {
        Changes::new(
            &Pairing::new(codes.each_ref(), PairingRule::ByName),
            options,
        )
    })?;
    changes.warnings.iter().for_each(tell);

    let mut output = open()?;
    let written = if plan.format == Format::Json {
        export::write(plan, sides, Some(&changes), &mut output)
    } else {
        (sides.iter().zip(&codes)).for_each(|(side, code)| warn_of_images(side, code, false));
        let scope = ["Before", "After"]
            .iter()
            .zip(sides)
            .flat_map(|(name, side)| {
                let lines = text::scope_lines(&side.selection.scope).into_iter();
                lines.map(move |line| format!("{name}. {line}"))
            });
        let scope = Vec::from_iter(scope);
        output.write(|out| text::changes(out, &changes, &scope, &plan.style))
    };
    // A reader that has seen enough, such as `head`, must not open the gate.
    if !written.as_ref().is_err_and(cli::is_closed_pipe) {
        written?;
    }
    let limit = plan.flags.fail_above;
    Ok(limit.map_or(ExitCode::SUCCESS, |percent| gate(&changes, percent)))
}

fn gate(changes: &Changes, percent: f64) -> ExitCode {
    let total = changes.whole.total.before;
    let mut status = ExitCode::SUCCESS;
    for (name, least) in changes.above(percent) {
        let least = 100.0 * least / total;
        tell(format_args!(
            "opreport: {name} grew by at least {least:.1}% of the earlier total; the limit is {percent}%."
        ));
        status = ExitCode::from(ABOVE_THE_LIMIT);
    }
    let limit = total * percent / 100.0;
    if status == ExitCode::SUCCESS && changes.whole.total.change() > limit {
        let runs = changes.whole.total.runs_to_tell_from(limit);
        let runs = runs.map_or("Over 200".to_owned(), |runs| format!("About {runs}"));
        tell(format_args!(
            "opreport: the total may have grown by more than the limit. {runs} runs a side would settle it."
        ));
    }
    status
}
