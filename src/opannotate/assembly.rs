//! `opannotate --assembly`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use analysis::SampleSelection;
use analysis::view::SymbolList;
use anyhow::Result;
use profile::ImageKind;
use render::text::Annotator;
use sources::{Assembly, Objdump, SourceSearch};

use crate::cli;
use crate::reporting::{Output, with_progress};

/// Writes the disassembly of each image. One that cannot be disassembled is skipped with a message,
/// and the status is a failure only if all are.
pub fn annotate(
    selection: &SampleSelection,
    list: &SymbolList,
    objdump: &Objdump,
    sources: &SourceSearch,
    annotator: &Annotator,
) -> Result<ExitCode> {
    let mut by_image = BTreeMap::<_, Vec<_>>::new();
    for row in &list.rows {
        let function = row.function;
        by_image
            .entry((function.image_name.id, function.image))
            .or_default()
            .push(row);
    }
    let mut output = Output::private(None)?;
    let mut status = ExitCode::FAILURE;
    for ((_, image), rows) in by_image {
        output.write(|out| annotator.banner(out))?;
        let image = selection.profile.image(image);
        let path = image.path.display();
        let Some(binary) = rows[0].function.symbols().binary() else {
            cli::tell(match image.kind {
                ImageKind::Kallsyms => format!("Cannot annotate pseudo file {path} -- ignoring."),
                _ => format!("Cannot annotate {path} without its binary -- ignoring."),
            });
            continue;
        };
        let disassemble = || Assembly::new(&rows, image, binary, objdump, sources);
        let assembly = match with_progress("Disassembling", disassemble) {
            Ok(assembly) => assembly,
            Err(error) => {
                cli::tell(format!("{:#}", anyhow::Error::from(error)));
                continue;
            }
        };
        output.write(|out| annotator.assembly(out, &assembly))?;
        status = ExitCode::SUCCESS;
        assembly.complaint.lines().for_each(cli::tell);
        if let Some(most) = assembly.unplaced.iter().map(|(_, count)| count).max() {
            cli::tell(format!(
                "opannotate (warning): objdump shows no instruction for {most} samples in {path}"
            ));
        }
    }
    Ok(status)
}
