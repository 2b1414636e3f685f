//! A specification applied to the images and the contexts of one profile.

use std::path::{Path, PathBuf};

use profile::{Context, Frame, ImageId, Profile, Rewrite};
use rayon::prelude::*;
use symbols::Locator;

use super::request::Specification;
use crate::{IndexSet, Pattern};

/// Which of a specification's patterns an image matches.
#[derive(Clone, Copy)]
struct Matches {
    as_app: bool,
    as_library: bool,
    bare_word: bool,
    excluded: bool,
}

/// Decides by their applications and images which samples are selected.
pub(crate) struct ImageFilter {
    /// The matches of each image.
    matches: Vec<Matches>,
    /// For each image, a number that the builds of one path share.
    paths: Vec<usize>,
    /// Whether `image:` and `lib-image:` select anything. Bare words take the place of `image:`.
    selects_by_tags: bool,
    pub excludes_dependents: bool,
    /// For each image, the path at which its file was found.
    pub resolved: Vec<PathBuf>,
}

impl ImageFilter {
    pub fn new(
        spec: &Specification,
        excludes_dependents: bool,
        profile: &Profile,
        locator: &Locator,
    ) -> Self {
        let images = Vec::from_iter(profile.images().map(|(_, image)| image));
        let (matches, resolved) = (images.par_iter())
            .map(|image| {
                let resolved = locator.resolve(image);
                (Matches::of([&image.path, &resolved], spec), resolved)
            })
            .unzip();
        let mut distinct = IndexSet::default();
        let paths = images
            .iter()
            .map(|image| distinct.insert_full(&image.path).0);
        Self {
            matches,
            paths: paths.collect(),
            selects_by_tags: !spec.apps.is_empty() || spec.bare_words.is_empty(),
            excludes_dependents,
            resolved,
        }
    }

    /// Whether the samples of `app` that fell in `image` are selected.
    #[inline]
    pub fn admits(&self, app: ImageId, image: ImageId) -> bool {
        let [of_app, of_image] = [app, image].map(|id| self.matches[id.0 as usize]);
        let by_bare_word = [of_app, of_image]
            .iter()
            .any(|m| m.bare_word && !m.excluded);
        let by_tags = self.selects_by_tags
            && of_app.as_app
            && of_image.as_library
            && !of_app.excluded
            && !of_image.excluded;
        (by_bare_word || by_tags) && !self.is_excluded_dependent(app, image)
    }

    pub fn is_excluded_dependent(&self, app: ImageId, image: ImageId) -> bool {
        self.excludes_dependents && self.paths[app.0 as usize] != self.paths[image.0 as usize]
    }
}

/// Copies the samples that a specification selects, as for an archive.
pub struct Filter<'a> {
    spec: &'a Specification,
    profile: &'a Profile,
    images: ImageFilter,
}

impl<'a> Filter<'a> {
    pub fn new(
        spec: &'a Specification,
        excludes_dependents: bool,
        profile: &'a Profile,
        locator: &Locator,
    ) -> Self {
        let images = ImageFilter::new(spec, excludes_dependents, profile, locator);
        Self {
            spec,
            profile,
            images,
        }
    }

    /// Whether the samples of `context` that fell in `image` are selected.
    pub fn admits(&self, context: Context, image: ImageId) -> bool {
        self.images.admits(context.app, image) && self.spec.admits_context(self.profile, context)
    }

    /// The selected samples with their whole stacks, and only the images that those use.
    pub fn extract(&self) -> Profile {
        self.profile.rewritten(self)
    }
}

impl Rewrite for Filter<'_> {
    fn context(&self, _: &Profile, context: Context, leaf: Frame) -> Option<Context> {
        self.admits(context, leaf.image).then_some(context)
    }
}

impl Matches {
    fn of(paths: [&Path; 2], spec: &Specification) -> Self {
        let any = |patterns: &[Pattern]| {
            (patterns.iter()).any(|pattern| paths.iter().any(|path| pattern.matches(path)))
        };
        Self {
            as_app: spec.apps.is_empty() || any(&spec.apps),
            as_library: spec.libraries.is_empty() || any(&spec.libraries),
            bare_word: any(&spec.bare_words),
            excluded: any(&spec.excluded_images),
        }
    }
}
