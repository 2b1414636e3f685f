//! `--sources`: the source files of the sampled code, each under the name that its binary gives.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use report::SourceSearch;
use sampledb::archive::Contents;
use symbols::{ImageSymbols, Locator};

use super::gather::{self, Needed};
use crate::cli;
use crate::reporting::{self, Loaded, with_progress};

/// Libraries' sources are mostly missing, and not worth a screen of warnings.
const MOST_NAMED: usize = 5;

pub fn add(contents: &mut Contents, needed: &[Needed], loaded: &Loaded, root: Option<&Path>) {
    let archives = loaded.locations.iter().filter_map(|location| {
        Some((
            location.archive_root()?.to_owned(),
            location.holds_sources(),
        ))
    });
    let search = SourceSearch::new(archives.collect())
        .with_directories(root.map(Into::into).into_iter().collect(), Vec::new());
    let found: Vec<_> = with_progress("Finding sources", || {
        let images = needed.par_iter();
        images
            .flat_map_iter(|needed| find(needed, &loaded.locator, &search))
            .collect()
    });

    let mut files: BTreeMap<PathBuf, Option<PathBuf>> = BTreeMap::new();
    for (name, origin) in found {
        let known = files.entry(name).or_default();
        *known = known.take().or(origin);
    }
    let mut missing = Vec::new();
    for (name, origin) in &files {
        match origin {
            Some(origin) => gather::add_file(contents, origin, name),
            None => missing.push(name.display().to_string()),
        }
    }
    contents.mark_sources();
    if files.is_empty() {
        cli::tell("warning: no sampled binary names its sources; build them with -g");
    } else if !missing.is_empty() {
        cli::tell(format!(
            "warning: {} of {} source files are missing or private: {}{}",
            missing.len(),
            files.len(),
            missing[..missing.len().min(MOST_NAMED)].join(", "),
            if missing.len() > MOST_NAMED {
                ", ..."
            } else {
                ""
            }
        ));
    }
}

/// The source files of one image by name, with where each is on this machine.
fn find(
    needed: &Needed,
    locator: &Locator,
    search: &SourceSearch,
) -> Vec<(PathBuf, Option<PathBuf>)> {
    let symbols = ImageSymbols::open(needed.image, locator, reporting::rules());
    let offsets = needed.offsets.iter().copied();
    let starts = offsets
        .clone()
        .filter_map(|offset| Some(symbols.symbol_at(offset)?.start));
    let lines = offsets
        .chain(starts)
        .filter_map(|offset| symbols.line_at(offset));
    let names: BTreeSet<_> = lines.map(|line| line.file).collect();
    let author = symbols
        .binary()
        .and_then(|binary| binary.path.metadata().ok());
    let author = author.map(|metadata| metadata.uid());
    let located = names.iter().map(|name| {
        let origin = search.locate(name, needed.image).on_this_machine;
        (
            name.to_path_buf(),
            origin.filter(|path| may_be_named(path, author)),
        )
    });
    located.collect()
}

/// Debug information can name any file at all. Whoever owns the binary must not get one of
/// somebody else's secrets into an archive that way.
fn may_be_named(source: &Path, author: Option<u32>) -> bool {
    source.metadata().is_ok_and(|file| {
        let is_trusted = author == Some(0) || author == Some(file.uid());
        file.is_file() && (is_trusted || file.mode() & 0o004 != 0)
    })
}
