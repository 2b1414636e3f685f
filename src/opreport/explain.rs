//! `--explain`: why the program is slow.

use std::ffi::OsString;
use std::io::{self, Write};

use analysis::findings::explain;
use analysis::{NamedCode, Naming, Reach};
use anyhow::Result;
use clap::Parser;
use load::{ReadFor, SelectedProfile};
use render::export::JsonFindings;

use super::export::selecting_flags;
use super::flags::Flags;
use super::plan::Plan;
use crate::reporting::{self, CONSOLE, Output, warn_of_images};

pub(super) fn write(plan: &Plan, side: &SelectedProfile, output: &mut Output) -> Result<()> {
    output.write(|out| text(out, plan, side))
}

pub(super) fn json(plan: &Plan, code: &NamedCode) -> JsonFindings {
    JsonFindings::new(explain(code), &given(plan))
}

/// Prints on stderr what `opreport --explain` with the further `words` would print. The recorder has
/// told the session's warnings already.
pub fn tell(words: impl IntoIterator<Item = OsString>) -> Result<()> {
    let command = ["opreport", "--explain"].map(OsString::from);
    let plan = Plan::resolve(Flags::try_parse_from(command.into_iter().chain(words))?)?;
    let (query, directory) = (plan.queries[0].clone(), &plan.flags.common.session_dir);
    let locations = load::locations(&query.spec, directory.as_deref(), &Silent)?;
    let locator = symbols::Locator::new(Default::default(), &[])?;
    let loaded = load::read_sessions(query, locations, locator, ReadFor::Everything, &Silent)?;
    Ok(text(&mut io::stderr(), &plan, &reporting::select(loaded)?)?)
}

struct Silent;

impl load::Observer for Silent {
    fn tell(&self, _: profile::Notice) {}
}

fn text(out: &mut dyn Write, plan: &Plan, side: &SelectedProfile) -> io::Result<()> {
    // The findings look up inlined calls themselves, for the few frames that they name.
    let naming = Naming {
        reach: Reach::Stacks,
        inline: false,
        ..plan.naming.clone()
    };
    let code = side.code(&naming, CONSOLE);
    for line in render::text::scope_lines(&side.selection.scope) {
        writeln!(out, "{line}")?;
    }
    render::text::findings(out, &explain(&code), &given(plan))?;
    out.flush()?;
    warn_of_images(side, &code, false);
    Ok(())
}

fn given(plan: &Plan) -> Vec<String> {
    let words = plan
        .flags
        .words
        .iter()
        .map(|word| word.display().to_string());
    selecting_flags(plan).into_iter().chain(words).collect()
}
