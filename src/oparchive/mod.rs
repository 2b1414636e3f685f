//! `oparchive`: sessions, with all that their reports need, for another machine or another day.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use analysis::Query;
use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use guard::Draft;
use load::ReadFor;
use profile::Notice;
use sampledb::SYSTEM_SESSION_DIR;
use sampledb::archive::ArchiveBuilder;

use crate::cli::{self, Failure};
use crate::reporting::{self, Announce, CONSOLE, CommonFlags, Output, with_progress};

/// Copy sessions with their binaries and debug files, to be read elsewhere as archive:NAME
#[derive(Debug, clap::Parser)]
#[command(name = "oparchive")]
struct Flags {
    /// The archive to write: a directory, a FILE.tar.gz, or - for a .tar.gz on standard output
    #[arg(short, long, value_name = "DIR")]
    output_directory: Option<PathBuf>,
    /// Only list the files that would be copied
    #[arg(short, long)]
    list_files: bool,
    /// Leave out each application's libraries and kernel time
    #[arg(short = 'x', long)]
    exclude_dependent: bool,
    /// Add the source files of the code that was sampled
    #[arg(long)]
    sources: bool,
    #[command(flatten)]
    common: CommonFlags,
    /// Which samples
    #[arg(value_name = "SPECIFICATION")]
    words: Vec<OsString>,
}

const STDOUT_FAILED: &str = "cannot write to standard output";

enum Destination<'a> {
    List,
    Directory(&'a Path),
    TarGz(&'a Path),
    Stdout,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    reporting::with_temporary_directory(|| cli::with_flags(archive))
}

fn archive(flags: Flags) -> Result<ExitCode> {
    let spec = reporting::one_specification(&flags.words)?;
    let destination = Destination::of(&flags)?;
    let query = Query::new(spec.clone());
    let loaded = reporting::load(query, &flags.common, Announce::SessionDir, ReadFor::Archive)?;
    reporting::tell_time(&loaded.scope);
    for location in &loaded.locations {
        if !location.session_dir().starts_with(SYSTEM_SESSION_DIR) {
            cli::tell(format!(
                "NOTE: The sample data in this archive is located at {}\n\
                 and is being moved to the standard location of {SYSTEM_SESSION_DIR}.",
                location.session_dir().display()
            ));
        }
    }
    let options = load::ArchiveOptions {
        exclude_dependent: flags.exclude_dependent,
        sources: flags.sources,
        root: flags.common.root.as_deref(),
        rules: reporting::rules(),
    };
    let mut contents = load::archive_contents(&loaded, &spec, &options, CONSOLE)
        .map_err(reporting::load_failure)?;
    contents.take_warnings().iter().for_each(cli::tell);
    let warnings = destination.write(&contents)?;
    warnings.iter().for_each(cli::tell);
    Ok(ExitCode::SUCCESS)
}

impl<'a> Destination<'a> {
    fn of(flags: &'a Flags) -> Result<Self> {
        if flags.list_files {
            return Ok(Self::List);
        }
        let path = flags.output_directory.as_deref();
        let Some(path) = path.filter(|path| !path.as_os_str().is_empty()) else {
            bail!(Failure::new("Requires --output-directory option."));
        };
        let name = path.as_os_str().as_bytes();
        if name == b"-" {
            if io::stdout().is_terminal() {
                bail!("-o - writes a .tar.gz; redirect it to a file (with ssh, leave out -t)");
            }
            Ok(Self::Stdout)
        } else if (name.ends_with(b".tar.gz") || name.ends_with(b".tgz")) && !path.is_dir() {
            Ok(Self::TarGz(path))
        } else if path.canonicalize().is_ok_and(|path| path == Path::new("/")) {
            bail!(Failure::new("Invalid --output-directory: /"))
        } else {
            Ok(Self::Directory(path))
        }
    }

    /// Returns a warning for each file that had to be left out.
    fn write(&self, contents: &ArchiveBuilder) -> Result<Vec<Notice>> {
        let step = "Writing the archive";
        match *self {
            Self::List => {
                list(contents).context(STDOUT_FAILED)?;
                Ok(Vec::new())
            }
            Self::Directory(root) => Ok(with_progress(step, || contents.write_directory(root))?),
            Self::TarGz(path) => with_progress(step, || write_tar_gz(contents, path)),
            Self::Stdout => {
                Output::keep_private(io::stdout(), "standard output");
                let write = || contents.write_tar_gz(io::stdout(), Path::new("-"));
                match with_progress(step, write) {
                    // The cause is unwrapped, so that `cli` can recognise a closed pipe.
                    Err(sampledb::Error::Io { cause, .. }) => Err(cause).context(STDOUT_FAILED),
                    other => Ok(other?),
                }
            }
        }
    }
}

fn list(contents: &ArchiveBuilder) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let is_terminal = io::stdout().is_terminal();
    for path in contents.origins() {
        let path = std::path::absolute(path)?;
        // A script needs the exact bytes; a terminal must get no control characters.
        if is_terminal {
            writeln!(out, "{}", profile::printable(&path.to_string_lossy()))?;
        } else {
            out.write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
        }
    }
    out.flush()
}

/// Writes under another name first, so that an older archive stays until the new one is whole.
fn write_tar_gz(contents: &ArchiveBuilder, path: &Path) -> Result<Vec<Notice>> {
    let failed = || format!("cannot write {}", path.display());
    let draft = reporting::removed_on_signal(Draft::path, || Ok(Draft::of(path)?));
    let draft = draft.with_context(failed)?;
    Output::keep_private(&draft.file, &path.display().to_string());
    let warnings = contents.write_tar_gz(&draft.file, path)?;
    draft.publish().with_context(failed)?;
    Ok(warnings)
}
