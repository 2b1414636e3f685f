//! The source files of the sampled code, each under the name that its binary gives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use profile::Notice;
use rayon::prelude::*;
use sampledb::archive::{ArchiveBuilder, NeededImage};
use sources::SourceSearch;
use symbols::{ImageSymbols, Locator, Rules};

use super::options::ArchiveOptions;
use crate::{Loaded, Observer, source_search};

/// How many missing files a warning names. Libraries' sources are mostly missing.
const MOST_NAMED: usize = 5;

pub fn add(
    contents: &mut ArchiveBuilder,
    needed: &[NeededImage],
    loaded: &Loaded,
    options: &ArchiveOptions,
    observer: &impl Observer,
) {
    let search = source_search(&loaded.locations, &loaded.locator).with_directories(
        options.root.map(Into::into).into_iter().collect(),
        Vec::new(),
    );
    let found: Vec<_> = observer.during("Finding sources", || {
        let images = needed.par_iter();
        images
            .flat_map_iter(|needed| find(needed, &loaded.locator, &search, options.rules))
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
            Some(origin) => contents.add_file(origin, name),
            None => missing.push(name.display().to_string()),
        }
    }
    contents.mark_sources();
    if files.is_empty() {
        observer.tell(
            Notice::warning("no sampled binary names its sources").with_cure("build them with -g"),
        );
    } else if !missing.is_empty() {
        observer.tell(Notice::warning(format!(
            "{} of {} source files are missing or private: {}{}",
            missing.len(),
            files.len(),
            missing[..missing.len().min(MOST_NAMED)].join(", "),
            if missing.len() > MOST_NAMED {
                ", ..."
            } else {
                ""
            }
        )));
    }
}

/// The source files of one image by name, with where each is on this machine.
fn find(
    needed: &NeededImage,
    locator: &Locator,
    search: &SourceSearch,
    rules: Rules,
) -> Vec<(PathBuf, Option<PathBuf>)> {
    let symbols = ImageSymbols::open(needed.image, locator, rules);
    let offsets = needed.offsets.iter().copied();
    let starts = offsets
        .clone()
        .filter_map(|offset| Some(symbols.symbol_at(offset)?.start));
    let lines = offsets
        .chain(starts)
        .filter_map(|offset| symbols.line_at(offset));
    let names: BTreeSet<_> = lines.map(|line| line.file).collect();
    let located = names.iter().map(|name| {
        let file = search.locate(name, needed.image);
        let is_wanted = !file.is_secret_from(symbols.binary());
        let origin = file
            .on_this_machine
            .filter(|path| is_wanted && path.is_file());
        (name.to_path_buf(), origin)
    });
    located.collect()
}
