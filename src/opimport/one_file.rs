//! OProfile's own use of opimport: one sample file, to this machine's layout and today's version.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use sampledb::tree::abi::Abi;
use sampledb::tree::sample_file::SampleFile;

use super::Flags;
use crate::cli::{self, Failure};
use crate::reporting::Output;

pub fn convert(input: &Path, flags: &Flags) -> Result<()> {
    // Users run it over all files of a session.
    if input.extension().is_some_and(|extension| extension == "jo") {
        return Ok(());
    }
    let abi_path = flags.abi.as_deref().unwrap_or(Path::new(""));
    let Ok(abi) = fs::read(abi_path) else {
        let hint = match flags.abi {
            Some(_) => "",
            None => {
                "\nGive --abi and --output for one sample file, or --session-dir for a whole \
                     session or a perf.data file."
            }
        };
        bail!(Failure::new(format!(
            "error: cannot open abi file {}{hint}",
            abi_path.display()
        )));
    };
    let abi = Abi::parse(&String::from_utf8_lossy(&abi));
    if abi.is_native() && !flags.force {
        bail!(Failure::new(
            "input abi is identical to native. no conversion necessary."
        ));
    }
    let output = flags
        .output
        .as_deref()
        .context("give the file to write with --output")?;

    let read = File::open(input).and_then(|file| SampleFile::read(&file, file.metadata()?.len()));
    let (mut file, layout) = read.with_context(|| format!("cannot read {}", input.display()))?;
    abi.check(layout).map_err(|problem| {
        anyhow!(
            "{} is not the ABI of {}: {problem}",
            abi_path.display(),
            input.display()
        )
    })?;
    if flags.verbose {
        cli::tell(format!(
            "{layout:?}\n{:?}\n{} nodes",
            file.header,
            file.nodes.len()
        ));
    }
    // The event's name tells two releases' CPU numbers apart, and only a file's name has it.
    let names = [input, output].map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    let event = names.iter().find(|name| name.split('.').count() == 6);
    file.renumber(
        layout,
        event
            .and_then(|name| name.split('.').next())
            .unwrap_or_default(),
    );
    // Reports of converted files have never shown a speed.
    file.header.mhz = 0.0;
    let is_public = File::open(input).is_ok_and(|input| guard::is_public(&input));
    let mut output = match is_public {
        true => Output::file(output)?,
        false => Output::private(Some(output))?,
    };
    output.write(|out| out.write_all(&file.to_bytes()))
}
