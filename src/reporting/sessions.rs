//! From a tool's words and flags to its sessions.

use std::ffi::OsString;
use std::path::PathBuf;

use analysis::{Query, Request, Specification, SpecificationError};
use anyhow::{Result, bail};
use load::{Loaded, ReadFor, SelectedProfile};
use sampledb::SessionStore;
use symbols::{Locator, Search};

use super::console::{CONSOLE, Console};
use super::flags::{CommonFlags, list};
use crate::cli::{self, Failure};

/// How a tool says which session directory it chose, when none was given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Announce {
    SamplesDirectory,
    SessionDir,
    Nothing,
}

pub fn request(words: &[OsString]) -> Result<Request> {
    load::request(words).map_err(|error| match error {
        SpecificationError::Braces(_) => Failure::new(error).into(),
        _ => anyhow::Error::from(error),
    })
}

/// Parses the words of a tool that cannot compare profiles.
pub fn one_specification(words: &[OsString]) -> Result<Specification> {
    match request(words)? {
        Request {
            first,
            second: None,
        } => Ok(first),
        _ => bail!(Failure::new("differential profiles not allowed")),
    }
}

/// Reads the sessions of `query`, and warns of what is wrong with them.
pub fn load(
    query: Query,
    flags: &CommonFlags,
    announce: Announce,
    purpose: ReadFor,
) -> Result<Loaded> {
    let spec = &query.spec;
    let console = Console {
        lists_sessions: flags.is_verbose()?,
    };
    load::doubts(spec).iter().for_each(cli::tell);
    let locations = load::locations(spec, flags.session_dir.as_deref(), &console)?;
    let dir = match locations[0].archive_root() {
        Some(_) => sampledb::SYSTEM_SESSION_DIR.to_owned(),
        None => locations[0].session_dir().display().to_string(),
    };
    match announce {
        _ if flags.session_dir.is_some() => {}
        Announce::SamplesDirectory => {
            cli::tell(format!("Using {dir}/samples/ for samples directory."))
        }
        Announce::SessionDir => cli::tell(format!("Using {dir}/samples/ for session-dir")),
        Announce::Nothing => {}
    }
    let search = Search {
        trusts_stored_names: false,
        root: flags.root.clone(),
        image_dirs: list(&flags.image_path)
            .into_iter()
            .map(PathBuf::from)
            .collect(),
        debuginfod: flags.debuginfod,
    };
    let archives: Vec<_> = locations
        .iter()
        .filter_map(SessionStore::archive_root)
        .collect();
    let locator = Locator::new(search, &archives).map_err(|error| {
        cli::tell(error);
        anyhow::anyhow!("invalid --image-path= options")
    })?;
    load::read_sessions(query, locations, locator, purpose, &console).map_err(load_failure)
}

/// Applies the query of a tool that cannot compare profiles.
pub fn select(loaded: Loaded) -> Result<SelectedProfile> {
    Ok(SelectedProfile::of_sides(vec![loaded], CONSOLE)
        .map_err(load_failure)?
        .remove(0))
}

pub fn load_failure(error: load::Error) -> anyhow::Error {
    match error {
        load::Error::TooStrict(text) => Failure::new(text).into(),
        load::Error::Observer(cause) => {
            anyhow::Error::new(cause).context("cannot write to standard output")
        }
        other => other.into(),
    }
}
