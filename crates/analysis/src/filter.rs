//! A specification applied to one profile.

use std::path::{Path, PathBuf};

use profile::{Context, Frame, ImageId, Profile, Rewrite};
use rayon::prelude::*;
use symbols::Locator;

use crate::{Pattern, Specification};

/// Which of a specification's patterns an image matches.
#[derive(Clone, Copy)]
struct Matches {
    as_app: bool,
    as_library: bool,
    bare_word: bool,
    excluded: bool,
}

/// Decides which of a profile's samples a specification selects.
pub struct Filter<'a> {
    spec: &'a Specification,
    exclude_dependent: bool,
    profile: &'a Profile,
    matches: Vec<Matches>,
    /// For each image, the path at which its file was found.
    pub(crate) resolved: Vec<PathBuf>,
}

impl<'a> Filter<'a> {
    pub fn new(
        spec: &'a Specification,
        exclude_dependent: bool,
        profile: &'a Profile,
        locator: &Locator,
    ) -> Self {
        let images: Vec<_> = profile.images().map(|(_, image)| image).collect();
        let (matches, resolved) = (images.par_iter())
            .map(|image| {
                let resolved = locator.resolve(image);
                (Matches::of([&image.path, &resolved], spec), resolved)
            })
            .unzip();
        Self {
            spec,
            exclude_dependent,
            profile,
            matches,
            resolved,
        }
    }

    /// Whether the samples of `context` that fell in `image` are selected.
    pub fn admits(&self, context: Context, image: ImageId) -> bool {
        let [app, library] = [context.app, image].map(|id| self.matches[id.0 as usize]);
        let by_bare_word = [app, library].iter().any(|m| m.bare_word && !m.excluded);
        let by_tags = (!self.spec.apps.is_empty() || self.spec.bare_words.is_empty())
            && app.as_app
            && library.as_library
            && !app.excluded
            && !library.excluded;
        (by_bare_word || by_tags)
            && self.keeps(context, image)
            && (self.spec).admits_context(context, self.profile.event(context.event))
    }

    /// Whether `--exclude-dependent`, if it was given, leaves `image` in.
    pub(crate) fn keeps(&self, context: Context, image: ImageId) -> bool {
        let path = |id| &self.profile.image(id).path;
        !self.exclude_dependent || path(context.app) == path(image)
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
