//! Finding the session that an input stands for.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use profile::Profile;
use sampledb::SessionStore;

use crate::cli;

/// Reads a session, or the current one of a session directory or an archive. Messages call the
/// input `name`.
pub fn read(input: &Path, name: &str) -> Result<(Profile, SessionStore)> {
    let archive = input.as_os_str().as_bytes().strip_prefix(b"archive:");
    let input = archive.map_or(input, |path| Path::new(std::ffi::OsStr::from_bytes(path)));
    let name = name.strip_prefix("archive:").unwrap_or(name);
    let is_dir = input
        .metadata()
        .with_context(|| format!("cannot read {name}"))?
        .is_dir();
    let store = if input.join("samples").is_dir() {
        SessionStore::directory(input)
    } else if is_dir {
        SessionStore::archive(input)?
    } else {
        SessionStore::archive(input)
            .with_context(|| format!("{name} is neither a perf.data file nor a whole archive"))?
    };

    store.check_readable()?;
    let names = store.session_names();
    let session = match &names[..] {
        [] => store.open(std::path::absolute(input)?.as_os_str())?,
        [only] => store.open(only.as_ref())?,
        several if several.iter().any(|name| name == "current") => {
            cli::tell(format!(
                "Importing the session current, of {}. For another, name its directory in samples/.",
                several.join(", ")
            ));
            store.open("current".as_ref())?
        }
        several => bail!(
            "{name} holds the sessions {}; name the directory of one, in samples/",
            several.join(", ")
        ),
    };
    session.warnings.iter().for_each(cli::tell);
    Ok((session.profile, store))
}
