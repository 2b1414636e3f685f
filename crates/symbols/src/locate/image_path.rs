//! The `-p` directories, which are searched by file name.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use guard::{ResolvedPath, RootedPath};
use profile::{Identity, Image, ImageKind};

use crate::descriptors::{self, following, is_shortage};
use crate::problem::{Error, ProblemLog};

const MODULE_SUFFIXES: [&str; 4] = [".ko", ".ko.gz", ".ko.xz", ".ko.zst"];

pub(super) struct ImagePath {
    /// For each `-p` entry, the directories that it names below the archives, the root and `/`.
    entries: Vec<Vec<Tree>>,
    pub log: ProblemLog,
}

struct Tree {
    top: RootedPath,
    files: OnceLock<HashMap<Key, Vec<PathBuf>>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    File(Vec<u8>),
    /// A module's name in the kernel.
    Module(Vec<u8>),
    Kernel,
}

impl ImagePath {
    pub fn new(directories: &[PathBuf], roots: &[&Path]) -> Result<Self, Error> {
        let entries = directories.iter().map(|directory| {
            let below_roots = roots.iter().map(|root| RootedPath::new(root, directory));
            let locations: Vec<_> = below_roots
                .chain([RootedPath::on_host(directory)])
                .collect();
            let tops = locations.iter().filter_map(|location| {
                following(location, |top| Ok(top.is_directory().then_some(top.place))).ok()?
            });
            let trees = tops.map(|top| Tree {
                top,
                files: OnceLock::new(),
            });
            let trees: Vec<_> = trees.collect();
            if trees.is_empty() {
                return Err(Error::BadImagePath(locations[0].path()));
            }
            Ok(trees)
        });
        Ok(Self {
            entries: entries.collect::<Result<_, _>>()?,
            log: ProblemLog::default(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The files that have the name of `image`, below the first of `roots` that has any. An entry
    /// that is below none of them is a directory of this machine.
    pub fn find(&self, image: &Image, roots: &[PathBuf]) -> Vec<RootedPath> {
        let name = image.path.file_name().unwrap_or_default().as_bytes();
        let keys = match image.kind {
            ImageKind::Kallsyms => vec![Key::Kernel],
            _ => vec![Key::File(name.to_vec()), module_key(name)],
        };
        let below = |root: &Path| {
            let trees = self.entries.iter().flatten();
            trees.filter(|tree| tree.top.root == root).collect()
        };
        let is_below_roots = |trees: &[Tree]| trees.iter().any(|t| roots.contains(&t.top.root));
        let on_host = self.entries.iter().filter(|trees| !is_below_roots(trees));
        let on_host = on_host.flatten().filter(|t| t.top.root == Path::new("/"));
        let mut groups: Vec<Vec<&Tree>> = roots.iter().map(|root| below(root)).collect();
        groups.push(on_host.collect());
        for key in &keys {
            for trees in &groups {
                let hits = trees
                    .iter()
                    .flat_map(|tree| tree.find(key, image, &self.log));
                let mut hits: Vec<_> = hits.collect();
                hits.sort();
                hits.dedup();
                if !hits.is_empty() {
                    return hits;
                }
            }
        }
        Vec::new()
    }
}

impl Tree {
    fn find(&self, key: &Key, image: &Image, log: &ProblemLog) -> Vec<RootedPath> {
        let files = self.files.get_or_init(|| {
            let listed = descriptors::using(|| self.list());
            let note = |error: &_| log.note_if_shortage(self.top.path(), error);
            listed.inspect_err(note).unwrap_or_default()
        });
        let found = files.get(key).into_iter().flatten().filter_map(|path| {
            let location = RootedPath::new(&self.top.root, path);
            let found = following(&location, |t| Ok(may_be(image, &t).then_some(t.place)));
            let note = |error: &_| log.note_if_shortage(location.path(), error);
            found.inspect_err(note).ok()?
        });
        found.collect()
    }

    fn list(&self) -> io::Result<HashMap<Key, Vec<PathBuf>>> {
        let mut files: HashMap<_, Vec<_>> = HashMap::new();
        let top = self.top.path();
        for entry in walkdir::WalkDir::new(&top).max_open(1) {
            let entry = match entry.map_err(walkdir::Error::into_io_error) {
                Ok(entry) => entry,
                Err(Some(error)) if is_shortage(&error) => return Err(error),
                Err(_) => continue,
            };
            let Ok(relative) = entry.path().strip_prefix(&top) else {
                continue;
            };
            let name = entry.file_name().as_bytes();
            let mut suffixes = MODULE_SUFFIXES.iter();
            let module = suffixes.find_map(|suffix| name.strip_suffix(suffix.as_bytes()));
            let keys = [
                Some(Key::File(name.to_vec())),
                module.map(module_key),
                name.starts_with(b"vmlinux").then_some(Key::Kernel),
            ];
            for key in keys.into_iter().flatten() {
                let path = self.top.inside.join(relative);
                files.entry(key).or_default().push(path);
            }
        }
        Ok(files)
    }
}

fn module_key(name: &[u8]) -> Key {
    let as_in_kernel = |&byte| {
        if matches!(byte, b'-' | b',') {
            b'_'
        } else {
            byte
        }
    };
    Key::Module(name.iter().map(as_in_kernel).collect())
}

/// Whether `target` can be the file of `image`. A file with no identity to check is copied to
/// archives whatever it holds, so root must not reach it through another user's link.
pub(super) fn may_be(image: &Image, target: &ResolvedPath) -> bool {
    let is_unchecked = image.identity == Identity::Unrecorded;
    !(target.is_directory() || is_unchecked && target.may_mislead_root())
}
