//! Choosing the files of an archive.

mod options;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use analysis::{Filter, Specification};
use profile::{ImageKind, Notice, Profile};
use rayon::prelude::*;
use sampledb::archive::{ArchiveBuilder, NeededImage, needed_images};
use sampledb::tree::TreeFile;
use sampledb::{RecordedModes, Session};
use symbols::Locator;
use symbols::kernel::kallsyms;

pub use self::options::ArchiveOptions;
use crate::{Loaded, Observer, Result};

/// The most that is read of a symbol list: several times the largest `/proc/kallsyms`.
const MAX_KALLSYMS: u64 = 128 << 20;

/// The sessions of one name, which become one session of the archive, and their selected samples.
#[derive(Default)]
struct MergedSession<'a> {
    sessions: Vec<(&'a Session, Filter<'a>)>,
    selected: Profile,
}

pub fn archive_contents(
    loaded: &Loaded,
    spec: &Specification,
    options: &ArchiveOptions,
    observer: &impl Observer,
) -> Result<ArchiveBuilder> {
    let mut parts: BTreeMap<OsString, MergedSession> = BTreeMap::new();
    let mut all = Profile::default();
    for named in &loaded.sessions {
        let session = &named.session;
        let filter = Filter::new(
            spec,
            options.exclude_dependent,
            &session.profile,
            &loaded.locator,
        );
        let selected = filter.extract();
        if selected.images().len() > 0 {
            // A session that was named by its path keeps the last component.
            let name = Path::new(&named.name)
                .file_name()
                .unwrap_or("current".as_ref());
            let part = parts.entry(name.to_owned()).or_default();
            part.sessions.push((session, filter));
            part.selected.merge(&selected);
            all.merge(&selected);
        }
    }
    if parts.is_empty() {
        return Err(loaded.no_match(spec));
    }
    for part in parts.values_mut().filter(|part| part.sessions.len() > 1) {
        let sessions = Vec::from_iter(part.sessions.iter().map(|&(session, _)| session));
        let modes = RecordedModes::of(&sessions, |event| spec.admits_event(event));
        modes.check_sum()?;
        part.selected = modes.widen(std::mem::take(&mut part.selected));
    }

    let mut contents = ArchiveBuilder::default();
    let mut needed = needed_images(&all);
    needed.retain(|image| image.is_application || !options.exclude_dependent);
    add_images(&mut contents, &needed, &loaded.locator, observer);
    if options.sources {
        sources::add(&mut contents, &needed, loaded, options, observer);
    }
    let roots = needed
        .iter()
        .filter_map(|n| loaded.locator.process_root(n.image));
    for root in BTreeSet::from_iter(roots) {
        contents.confine_to(&root);
    }
    for (name, part) in &parts {
        match &part.sessions[..] {
            [(session, filter)] if !session.tree_files.is_empty() => {
                let path = |image| &session.profile.image(image).path;
                contents.add_tree(name, session, |file: &TreeFile| {
                    let is_own = |callee| path(callee) == path(file.context.app);
                    filter.admits(file.context, file.image)
                        && (!options.exclude_dependent || file.callee.is_none_or(is_own))
                });
            }
            sessions => {
                let sessions: Vec<_> = sessions.iter().map(|&(session, _)| session).collect();
                contents.add_profile(name, &sessions, &part.selected);
            }
        }
    }
    contents.add_shared_files(loaded.locations[loaded.sessions[0].location].session_dir());
    Ok(contents)
}

fn add_images(
    contents: &mut ArchiveBuilder,
    needed: &[NeededImage],
    locator: &Locator,
    observer: &impl Observer,
) {
    let found: Vec<_> = needed.par_iter().map(|n| locator.files(n.image)).collect();
    for (NeededImage { image, .. }, found) in needed.iter().zip(found) {
        found
            .problem
            .iter()
            .for_each(|problem| observer.tell(problem.notice()));
        for (origin, name) in &found.files {
            if image.kind != ImageKind::Kallsyms {
                contents.add_file(origin, name);
                continue;
            }
            match read_kallsyms(origin) {
                Ok(list) => contents.add_rewritten(origin, name, kallsyms::without_base(&list)),
                Err(error) => observer.tell(Notice::warning(format!(
                    "cannot read {}: {error}",
                    origin.display()
                ))),
            }
        }
    }
}

fn read_kallsyms(path: &Path) -> io::Result<Vec<u8>> {
    let mut list = Vec::new();
    File::open(path)?
        .take(MAX_KALLSYMS)
        .read_to_end(&mut list)?;
    Ok(list)
}
