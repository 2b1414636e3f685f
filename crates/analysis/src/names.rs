//! What images are called in a report. All builds that had one path share one name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use profile::{ImageId, ImageKind, Profile};

use crate::Query;

/// The image that stands for the compiled code of several processes.
pub(crate) const ALL_JIT_CODE: &str = "[jit]";

/// Identifies a [`NamedImage`]. Ids are in the order of the recorded paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(pub(crate) u32);

/// An image as a report lists it: one path, with all the builds that had it.
#[derive(Clone, Debug)]
pub struct NamedImage {
    pub id: NameId,
    /// The path that the process saw.
    pub recorded: PathBuf,
    /// Where the file was found, less any archive or root unless those are shown.
    pub resolved: PathBuf,
    /// The images that had the path: several, if it was rebuilt or differs between hosts.
    pub builds: Vec<ImageId>,
    /// Whether it is one process's compiled code, whose path is new in every run.
    pub is_jit: bool,
}

pub(crate) struct Names {
    pub list: Vec<NamedImage>,
    of_image: Vec<NameId>,
    merges_applications: bool,
}

impl Names {
    /// `resolved` has the path at which each image's file was found.
    pub fn new(profile: &Profile, resolved: &[PathBuf], query: &Query) -> Self {
        let mut images: Vec<_> = profile.images().collect();
        images.sort_by_key(|(_, image)| image.path.as_os_str());
        let mut of_image = vec![NameId(0); images.len()];
        let mut list = Vec::new();
        for builds in images.chunk_by(|(_, a), (_, b)| a.path == b.path) {
            let id = NameId(list.len() as u32);
            for (image, _) in builds {
                of_image[image.0 as usize] = id;
            }
            list.push(NamedImage {
                id,
                recorded: builds[0].1.path.clone(),
                resolved: resolved[builds[0].0.0 as usize].clone(),
                is_jit: matches!(builds[0].1.kind, ImageKind::Jit { .. }),
                builds: builds.iter().map(|&(image, _)| image).collect(),
            });
        }
        let mut names = Self {
            list,
            of_image,
            merges_applications: query.merges_applications,
        };
        if query.merges_jit {
            names.merge_jit();
        }
        for name in &mut names.list {
            let mut roots = query.shown_roots.iter();
            if let Some(path) = roots.find_map(|root| symbols::inside(root, &name.resolved)) {
                name.resolved = path;
            }
        }
        names
    }

    /// Makes the compiled code of all processes the builds of one name.
    fn merge_jit(&mut self) {
        let mut compiled = self.list.iter_mut().filter(|name| name.is_jit);
        let Some(all) = compiled.next() else { return };
        for &image in compiled.flat_map(|name| &name.builds) {
            (all.recorded, all.resolved) = (ALL_JIT_CODE.into(), ALL_JIT_CODE.into());
            all.builds.push(image);
            self.of_image[image.0 as usize] = all.id;
        }
    }

    /// The application that samples of `app` are listed under, if they fell in `image`.
    pub fn app_of(&self, app: ImageId, image: ImageId) -> NameId {
        let listed = if self.merges_applications { image } else { app };
        self.of_image[listed.0 as usize]
    }

    pub fn of(&self, image: ImageId) -> &NamedImage {
        &self.list[self.of_image[image.0 as usize].0 as usize]
    }
}

/// All of `path` if `long`, else what follows its last slash.
pub fn shown(path: &Path, long: bool) -> &OsStr {
    let bytes = path.as_os_str().as_bytes();
    let slash = bytes.iter().rposition(|&byte| byte == b'/' && !long);
    OsStr::from_bytes(&bytes[slash.map_or(0, |at| at + 1)..])
}
