//! The root directories of running processes, in which a container's files are found.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use guard::RootedPath;
use profile::{Identity, Image, ImageKind, Whereabouts};

use super::Locator;
use super::finder::Finder;

type Choose = dyn Fn(&dyn Fn(&Path) -> bool) -> Option<PathBuf> + Send + Sync;

pub(super) struct ProcessRoots {
    choose: Box<Choose>,
    come_first: bool,
    /// The answers of [`Locator::process_root`] so far.
    known: Mutex<HashMap<(PathBuf, Identity), Option<PathBuf>>>,
}

impl Locator {
    /// Also looks for each binary in the root that `choose` gives, such as `/proc/7/root`. That
    /// function gets a test of whether a root has the binary. Unless such roots `come_first`, it is
    /// called only for a binary that is not on this machine. Only the first call of this counts.
    pub fn search_process_roots(
        &self,
        choose: impl Fn(&dyn Fn(&Path) -> bool) -> Option<PathBuf> + Send + Sync + 'static,
        come_first: bool,
    ) {
        self.0.process_roots.get_or_init(|| ProcessRoots {
            choose: Box::new(choose),
            come_first,
            known: Mutex::default(),
        });
    }

    /// The process's root that has the very build of `image` at its path, unless that root
    /// is this machine's. The image's debug files and sources are looked for there first.
    pub fn process_root(&self, image: &Image) -> Option<PathBuf> {
        let ProcessRoots {
            choose,
            come_first,
            known,
        } = self.0.process_roots.get()?;
        // Without an identity, any container's file at that path would pass for it.
        let is_checked = !matches!(image.identity, Identity::Unrecorded | Identity::Unavailable);
        let is_on_host = image.whereabouts == Whereabouts::Host && self.0.root.is_none();
        if image.kind != ImageKind::File || !is_checked || !is_on_host {
            return None;
        }
        let known = || known.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (image.path.clone(), image.identity.clone());
        if let Some(root) = known().get(&key) {
            return root.clone();
        }
        let host = Path::new("/");
        let root = match !come_first && holds(host, image) {
            true => None,
            false => choose(&|root| holds(root, image)),
        };
        let root = root.filter(|root| root != host);
        known().entry(key).or_insert(root).clone()
    }
}

fn holds(root: &Path, image: &Image) -> bool {
    // Any user can have put a file there, as with those that the recorder reads.
    let file = Finder::for_recording(root).open(&RootedPath::new(root, &image.path));
    file.is_ok_and(|file| file.has_identity(&image.identity))
}
