//! Tells a function's growth from cost that only moved to it.
//!
//! A rename or a change of inlining moves cost within an image, and a new library or static linking
//! moves it between images. So growth is new only as far as the function's image grew by more than
//! other images shrank.

use std::collections::BTreeMap;
use std::path::Path;

use super::amounts::Measurer;
use super::observed::Observed;
use super::runs::RunSamples;
use crate::Pairing;

pub(super) struct ImageAmounts<'a> {
    /// The images that did not shrink.
    others: BTreeMap<&'a Path, [Observed; 2]>,
    /// The sum of the images that shrank.
    shrunk: [Observed; 2],
}

impl<'a> ImageAmounts<'a> {
    pub fn new(pairing: &Pairing<'a>, sides: &[Measurer; 2], samples: &[RunSamples; 2]) -> Self {
        let mut functions = BTreeMap::<_, [Vec<Observed>; 2]>::new();
        for side in 0..2 {
            let mut own = Vec::from_iter(sides[side].measure(&samples[side], false));
            // A fixed order gives the same sums, to the last bit, in every report.
            own.sort_unstable_by_key(|&(subject, _)| subject);
            for (subject, observed) in own {
                if let Some(function) = subject {
                    functions
                        .entry(pairing.functions[function].image)
                        .or_default()[side]
                        .push(observed);
                }
            }
        }
        let images = functions.into_iter().map(|(image, functions)| {
            (
                image,
                [0, 1].map(|side| sides[side].nothing().plus(functions[side].iter())),
            )
        });
        let (shrunk, images): (BTreeMap<_, _>, _) =
            images.partition(|(_, [before, after])| after.mean() < before.mean());
        let shrunk = [0, 1].map(|side| {
            sides[side]
                .nothing()
                .plus(shrunk.values().map(|image| &image[side]))
        });
        Self {
            others: images,
            shrunk,
        }
    }

    /// The amount of `image` together with all images from which cost may have moved to it.
    pub fn with_sources(&self, image: &Path) -> [Observed; 2] {
        let own = self.others.get(image);
        [0, 1].map(|side| (self.shrunk[side].clone()).plus(own.iter().map(|own| &own[side])))
    }
}
