//! The files that an archive needs for an image, and where in it they are found again.

use std::path::{Path, PathBuf};

use guard::RootedPath;
use profile::{Identity, Image, ImageKind};

use crate::Problem;
use crate::build_id::debug_path;
use crate::descriptors::following;
use crate::dwarf::DebugInfo;
use crate::locate::{Finder, FoundFile, Locator};

#[derive(Debug, Default)]
pub struct ImageFiles {
    /// Regular files, as (path on this machine, absolute path inside an archive). The binary, if
    /// there is one, comes first.
    pub files: Vec<(PathBuf, PathBuf)>,
    /// Why the binary, or else a debug file, is not among them.
    pub problem: Option<Problem>,
}

impl Locator {
    /// The binary and debug files of `image`. JIT code has none: its `.jo` is part of the session.
    pub fn files(&self, image: &Image) -> ImageFiles {
        let mut found = ImageFiles::default();
        match image.kind {
            ImageKind::File | ImageKind::Vmlinux | ImageKind::Module => {
                let finder = self.finder(image);
                self.add_files(image, &finder, &mut found);
                let unread = finder.log.problems().into_iter();
                found.problem = found
                    .problem
                    .or(unread.chain(self.search_problems()).next());
            }
            ImageKind::Kallsyms if image.identity == Identity::Unrecorded => {
                found.add_as_it_is(self.only_location(image));
            }
            _ => {}
        }
        found
    }

    fn add_files(&self, image: &Image, finder: &Finder, found: &mut ImageFiles) {
        let binary = match self.binary(image, finder) {
            Ok(binary) => Some(binary),
            Err(Problem::NotBinary { .. }) if image.identity == Identity::Unrecorded => {
                return found.add_as_it_is(self.only_location(image));
            }
            // BPF programs have no file.
            Err(_) if image.identity == Identity::Unavailable && image.is_kernel() => return,
            Err(problem) => {
                found.problem = Some(problem);
                None
            }
        };
        // With an identity, a binary from anywhere is safe at the recorded path, and needs no `-p`.
        let archived = match &binary {
            Some(binary) if image.identity == Identity::Unrecorded => {
                binary.location.inside.clone()
            }
            _ => image.path.clone(),
        };
        let archived = RootedPath::new("/", archived);
        let mut add = |file: &RootedPath, inside: PathBuf| found.files.push((file.path(), inside));
        if let Some(binary) = &binary {
            add(&binary.location, archived.inside.clone());
            // Scripts give a report on the archive the `-p` that found the module.
            if image.kind == ImageKind::Module && binary.location.inside != archived.inside {
                add(&binary.location, binary.location.inside.clone());
            }
        }
        let location = self.location_of(image, binary.as_ref());
        let debug = finder.debug_file(&location, binary.as_ref().map(|b| &b.elf), &image.identity);
        if let Some(debug) = &debug {
            let inside = archived
                .beside(Path::new(".debug").join(&debug.name))
                .inside;
            add(&debug.file.location, inside);
        }
        let has_dwarf = |file: &&FoundFile| file.elf.has_dwarf();
        let holders = [binary.as_ref(), debug.as_ref().map(|debug| &debug.file)];
        let Some(holder) = holders.into_iter().flatten().find(has_dwarf) else {
            return;
        };
        if let Some((path, id)) = holder.elf.supplement_link()
            && let Some(supplement) = finder.supplement(&holder.location, &path, &id)
        {
            add(&supplement.location, debug_path(&id));
        }
        // Split DWARF always has this section. Looking for it spares unpacking the others.
        if holder.elf.debug_section(".debug_addr").is_some() {
            for (file, inside) in
                DebugInfo::new(holder, location, finder.clone()).split_files(&archived)
            {
                add(&file, inside);
            }
        }
    }
}

impl ImageFiles {
    fn add_as_it_is(&mut self, location: Result<RootedPath, Problem>) {
        match location {
            Ok(location) if following(&location, |target| target.open().map(drop)).is_ok() => {
                self.files.push((location.path(), location.inside));
            }
            Ok(location) => self.problem = Some(Problem::Unreadable(location.path())),
            Err(problem) => self.problem = Some(problem),
        }
    }
}
