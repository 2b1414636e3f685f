//! opcontrol's rules for which application a sample is filed under, and whether it is kept.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use profile::{Context, Frame, Profile, Rewrite};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filing {
    /// Whether samples in libraries go under their application. If not, each image is its own.
    pub separate_library: bool,
    /// Whether samples in the kernel and its modules go under their application.
    pub separate_kernel: bool,
    /// If there are any, a sample is kept only if its image or its application is one of them.
    pub only_images: Vec<PathBuf>,
    /// The number of callers to keep.
    pub depth: Option<usize>,
}

impl Default for Filing {
    /// Files samples as operf does.
    fn default() -> Self {
        Self {
            separate_library: true,
            separate_kernel: true,
            only_images: Vec::new(),
            depth: None,
        }
    }
}

impl Filing {
    pub(crate) fn apply(&self, all: Profile) -> Profile {
        if *self == Self::default() {
            return all;
        }
        let mut filed = all.rewritten(self);
        // The books count samples, which are nearly but not quite the counts that were dropped.
        let unplaced = all.books.unplaced_total();
        let attributed = u128::from(all.books.received.saturating_sub(unplaced));
        let kept = (attributed * u128::from(filed.total())).div_ceil(all.total().max(1).into());
        filed.books.received = unplaced + kept as u64;
        filed
    }
}

impl Rewrite for Filing {
    fn context(&self, all: &Profile, context: Context, leaf: Frame) -> Option<Context> {
        let image = all.image(leaf.image);
        let separate = match image.is_kernel() {
            true => self.separate_kernel,
            false => self.separate_library,
        };
        let app = if separate { context.app } else { leaf.image };
        let is_wanted = |path: &PathBuf| *path == image.path || *path == all.image(app).path;
        (self.only_images.is_empty() || self.only_images.iter().any(is_wanted))
            .then_some(Context { app, ..context })
    }

    fn depth(&self) -> NonZeroUsize {
        NonZeroUsize::MIN.saturating_add(self.depth.unwrap_or(usize::MAX))
    }
}
