//! `opgprof`: one image's profile as a file for gprof.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use analysis::view::SymbolList;
use analysis::{Arcs, Capacity, Dependents, NamedCode, Naming, Query};
use anyhow::{Result, bail};
use clap::CommandFactory;
use load::ReadFor;
use profile::{FrameView, ImageId};
use render::gmon::Gmon;
use symbols::{Binary, Demangling};

use crate::cli::{self, Failure};
use crate::reporting::{self, Announce, CONSOLE, CommonFlags, Output};

/// The most bytes between the first sample and the last. The histogram covers all that code,
/// sampled or not.
const WIDEST_SPAN: u64 = 1 << 31;

/// Write one binary's profile as a gmon.out file, for gprof
#[derive(Debug, clap::Parser)]
#[command(name = "opgprof")]
struct Flags {
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "gmon.out")]
    output_filename: PathBuf,
    /// Leave out the samples of functions with less than PERCENT
    #[arg(short, long, value_name = "PERCENT")]
    threshold: Option<String>,
    #[command(flatten)]
    common: CommonFlags,
    /// Which samples; they must be of one binary and one event
    #[arg(value_name = "SPECIFICATION")]
    words: Vec<OsString>,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    reporting::with_temporary_directory(|| cli::with_flags(write_gmon))
}

fn write_gmon(flags: Flags) -> Result<ExitCode> {
    let spec = reporting::one_specification(&flags.words)?;
    let threshold = reporting::threshold(&flags.threshold)?;
    // An executable wins over its libraries.
    let query = Query {
        dependents: Dependents::AsLastResort,
        arcs: Arcs::Always,
        capacity: Capacity::OneEvent,
        frames: FrameView::Native,
        ..Query::new(spec).merging_all()
    };
    let loaded = reporting::load(query, &flags.common, Announce::Nothing, ReadFor::Report)?;
    reporting::tell_time(&loaded.scope);
    let selected = reporting::select(loaded)?;
    let naming = Naming {
        rules: reporting::rules(),
        demangling: Demangling::None,
        by_build: true,
        ..Naming::default()
    };
    let code = selected.code(&naming, CONSOLE);
    let chosen = the_binary(&code);
    reporting::warn_of_images(&selected, &code, false);
    let (image, binary) = chosen?;

    let mut list = SymbolList::new(&code);
    list.add_details(&code);
    let gmon = Gmon::new(&code, &list, image, threshold);
    if gmon.span() > WIDEST_SPAN {
        bail!(
            "the samples are spread over {} bytes of code, too many for gprof",
            gmon.span()
        );
    }
    if gmon.excess > 0 {
        cli::tell(format!("Warning: capping sample count by {}", gmon.excess));
    }
    Output::file(&flags.output_filename)?.write(|out| gmon.write(out, binary))?;
    Ok(ExitCode::SUCCESS)
}

/// The one image that was selected. Of a path's builds it is the one whose file is still there.
fn the_binary<'a>(code: &'a NamedCode) -> Result<(ImageId, &'a Binary)> {
    let selection = code.selection;
    let sampled: BTreeSet<_> = selection
        .samples
        .iter()
        .map(|sample| sample.leaf.image)
        .collect();
    let names: BTreeSet<_> = sampled
        .iter()
        .map(|&image| selection.name_of(image).id)
        .collect();
    let (Some(&name), 1, 1) = (names.first(), names.len(), selection.columns.len()) else {
        bail!(Failure::new(
            "error: specify exactly one binary to process and give an event: or count: \
             specification if necessary"
        ));
    };
    let mut builds = code.images().filter(|(image, _)| sampled.contains(image));
    let found = builds.find_map(|(image, symbols)| Some((image, symbols.binary()?)));
    let path = selection.name(name).recorded.display();
    Ok(found.ok_or_else(|| Failure::new(format!("error: {path} could not be found.")))?)
}
