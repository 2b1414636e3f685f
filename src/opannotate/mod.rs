//! `opannotate`: source and assembly with the samples of each line.

mod assembly;
mod flags;
mod source;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use analysis::view::{Order, SymbolList};
use analysis::{Capacity, Naming, Query};
use anyhow::{Result, bail};
use clap::CommandFactory;
use load::ReadFor;
use render::text;
use render::text::Annotator;
use sources::Objdump;

use crate::cli::{self, Failure};
use crate::reporting::{self, Announce, CONSOLE, list, with_progress};
use flags::Flags;

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    reporting::with_temporary_directory(|| cli::with_flags(annotate))
}

fn annotate(flags: Flags) -> Result<ExitCode> {
    let spec = reporting::one_specification(&flags.words)?;
    flags.check()?;
    let threshold = reporting::threshold(&flags.threshold)?;
    let query = Query {
        merges_applications: true,
        capacity: Capacity::OneDimension,
        frames: reporting::frame_view(flags.naming.native || flags.assembly),
        ..flags.naming.query(spec)
    };
    let query = reporting::merged(query, &flags.merge, Some("unknown merge option: lib"))?;
    let naming = Naming {
        by_build: true,
        ..flags.naming.naming()?
    };
    let loaded = reporting::load(query, &flags.common, Announce::SessionDir, ReadFor::Flat)?;
    let selected = reporting::select(loaded)?;
    let columns = &selected.selection.columns;
    let mut header = text::header_lines(columns, columns.dimension()?);
    header.extend(text::selection_lines(&selected.selection));
    let sources = (selected.sources())
        .with_directories(list(&flags.search_dirs), list(&flags.base_dirs))
        .with_filters(&list(&flags.include_file), &list(&flags.exclude_file));

    let code = selected.code(&naming, CONSOLE);
    reporting::warn_of_filters(std::slice::from_ref(&code));
    let mut list = SymbolList::new(&code);
    if flags.assembly {
        list.apply_threshold(threshold);
        list.sort(&Order::default());
    }
    list.add_details(&code);
    if !flags.assembly {
        with_progress("Reading source lines", || list.add_lines());
    }
    // Stored names hide that a binary is gone until something needs it.
    for row in &list.rows {
        row.function.symbols().binary();
    }
    reporting::warn_of_images(&selected, &code, flags.source);
    if list.rows.is_empty() {
        bail!(Failure::new(
            "selected image set doesn't contain any of the selected symbol"
        ));
    }

    let annotator = Annotator {
        totals: &list.totals,
        columns: columns.len(),
        banner: banner(&flags, threshold, header),
        is_for_terminal: flags.output_dir.is_none() && io::stdout().is_terminal(),
    };
    if flags.assembly {
        let objdump = Objdump {
            source: flags.source,
            params: flags.objdump_params(),
            is_root: rustix::process::geteuid().is_root(),
        };
        assembly::annotate(&selected.selection, &list, &objdump, &sources, &annotator)
    } else {
        let directory = flags.output_dir.as_deref();
        source::annotate(
            &selected.selection,
            &list,
            threshold,
            directory,
            &sources,
            &annotator,
        )
    }
}

fn banner(flags: &Flags, threshold: f64, header: Vec<String>) -> Vec<String> {
    let mut lines = vec![
        format!("Command line: {}", reporting::command_line(&cli::argv0())),
        String::new(),
        "Interpretation of command line:".to_owned(),
    ];
    if flags.assembly {
        lines.push("Output annotated assembly listing with samples".to_owned());
        let params: String = flags
            .objdump_params()
            .iter()
            .map(|p| format!("{} ", p.display()))
            .collect();
        if !params.is_empty() {
            lines.push(format!(
                "Passing the following additional arguments to objdump ; \"{params}\""
            ));
        }
    } else {
        lines.push("Output annotated source file with samples".to_owned());
        let percent = text::significant(threshold, false);
        lines.push(match threshold > 0.0 {
            true => format!("Output files where samples count reach {percent}% of the samples"),
            false => "Output all files".to_owned(),
        });
    }
    lines.push(String::new());
    lines.extend(header);
    lines
}
