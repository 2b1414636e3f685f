//! The root directories of running processes, in which a container's files are found.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use guard::RootedPath;
use profile::{Identity, Image, ImageKind};

use super::finder::Finder;

type Choose = dyn Fn(&dyn Fn(&Path) -> bool) -> Option<PathBuf> + Send + Sync;

pub(super) struct ProcessRoots {
    choose: Box<Choose>,
    /// Whether `choose` is also asked about a binary that this machine has.
    come_first: bool,
    /// The answers of [`Self::root_of`] so far.
    known: Mutex<HashMap<(PathBuf, Identity), Option<PathBuf>>>,
}

impl ProcessRoots {
    pub fn new(choose: Box<Choose>, come_first: bool) -> Self {
        Self {
            choose,
            come_first,
            known: Mutex::default(),
        }
    }

    pub fn root_of(&self, image: &Image) -> Option<PathBuf> {
        // Without an identity, any container's file at that path would pass for the image's.
        let is_checked = !matches!(image.identity, Identity::Unrecorded | Identity::Unavailable);
        if !matches!(image.kind, ImageKind::File | ImageKind::Source(_)) || !is_checked {
            return None;
        }
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (image.path.clone(), image.identity.clone());
        if let Some(root) = known().get(&key) {
            return root.clone();
        }
        let host = Path::new("/");
        let root = match !self.come_first && holds(host, image) {
            true => None,
            false => (self.choose)(&|root| holds(root, image)),
        };
        let root = root.filter(|root| root != host);
        known().entry(key).or_insert(root).clone()
    }
}

fn holds(root: &Path, image: &Image) -> bool {
    if image.language().is_some() {
        let file = RootedPath::new(root, &image.path)
            .follow()
            .and_then(|path| path.open()?.metadata());
        return file.is_ok_and(|file| Identity::of_metadata(&file) == image.identity);
    }
    // Any user can have put a file there, as with those that the recorder reads.
    let file = Finder::for_recording(root).open(&RootedPath::new(root, &image.path));
    file.is_ok_and(|file| file.has_identity(&image.identity))
}
