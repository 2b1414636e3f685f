//! From a tool's words and flags to its sessions.

use std::ffi::OsString;
use std::path::PathBuf;

use analysis::{Request, SelectionOptions, Specification, SpecificationError};
use anyhow::{Result, bail};
use load::{Loaded, Purpose, SelectedProfile};
use sampledb::SessionStore;
use symbols::{Locator, Search};

use super::console::{CONSOLE, Console};
use super::{CommonFlags, list};
use crate::cli::{self, Failure};

/// How a tool says which session directory it chose, when none was given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Announce {
    SamplesDirectory,
    SessionDir,
    Nothing,
}

pub fn request(words: &[OsString]) -> Result<Request> {
    let request = Request::parse(words).map_err(|error| match error {
        SpecificationError::Braces(_) => Failure::new(error).into(),
        _ => anyhow::Error::from(error),
    })?;
    for spec in [&request.first].into_iter().chain(&request.second) {
        spec.narrowing()?;
    }
    Ok(request)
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

/// Reads the sessions of `spec`, and warns of what is wrong with them.
pub fn load(
    spec: &Specification,
    flags: &CommonFlags,
    announce: Announce,
    purpose: Purpose,
) -> Result<Loaded> {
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
    load::read_sessions(spec, locations, locator, purpose, &console).map_err(load_failure)
}

/// Merges the sessions, and selects by the first of `attempts` that leaves any samples.
pub fn select(
    loaded: Loaded,
    spec: &Specification,
    attempts: &[SelectionOptions],
) -> Result<SelectedProfile> {
    SelectedProfile::select(loaded, spec, attempts, CONSOLE).map_err(load_failure)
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
