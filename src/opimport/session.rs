//! Finding the session that an input stands for.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use profile::Profile;
use sampledb::Location;

use crate::cli;

/// Reads a session, or the current one of a session directory or an archive.
pub fn read(input: &Path) -> Result<(Profile, Location)> {
    let archive = input.as_os_str().as_bytes().strip_prefix(b"archive:");
    let input = archive.map_or(input, |path| Path::new(std::ffi::OsStr::from_bytes(path)));
    let is_dir = input
        .metadata()
        .with_context(|| format!("cannot read {}", input.display()))?
        .is_dir();
    let location = if input.join("samples").is_dir() {
        Location::directory(input)
    } else if is_dir {
        Location::archive(input)?
    } else {
        Location::archive(input).with_context(|| {
            format!(
                "{} is neither a perf.data file nor a whole archive",
                input.display()
            )
        })?
    };

    let names = location.session_names();
    let session = match &names[..] {
        [] => location.open(std::path::absolute(input)?.as_os_str())?,
        [only] => location.open(only.as_ref())?,
        several if several.iter().any(|name| name == "current") => {
            cli::tell(format!(
                "Importing the session current, of {}. For another, name its directory in samples/.",
                several.join(", ")
            ));
            location.open("current".as_ref())?
        }
        several => bail!(
            "{} holds the sessions {}; name the directory of one, in samples/",
            input.display(),
            several.join(", ")
        ),
    };
    session.warnings.iter().for_each(cli::tell);
    Ok((session.profile, location))
}
