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
        let nothing = || sides.each_ref().map(Measurer::nothing);
        let mut images = BTreeMap::new();
        for side in 0..2 {
            let mut own = Vec::from_iter(sides[side].measure(&samples[side], false));
            // A fixed order gives the same sums, to the last bit, in every report.
            own.sort_unstable_by_key(|&(subject, _)| subject);
            for (subject, observed) in own {
                if let Some(function) = subject {
                    let image = images.entry(pairing.functions[function].image);
                    image.or_insert_with(nothing)[side].add(&observed);
                }
            }
        }
        let mut shrunk = nothing();
        images.retain(|_, image: &mut [Observed; 2]| {
            let has_shrunk = image[1].mean() < image[0].mean();
            if has_shrunk {
                add(&mut shrunk, image);
            }
            !has_shrunk
        });
        Self {
            others: images,
            shrunk,
        }
    }

    /// The amount of `image` together with all images from which cost may have moved to it.
    pub fn with_sources(&self, image: &Path) -> [Observed; 2] {
        let mut sum = self.shrunk.clone();
        if let Some(own) = self.others.get(image) {
            add(&mut sum, own);
        }
        sum
    }
}

fn add(sum: &mut [Observed; 2], more: &[Observed; 2]) {
    (sum.iter_mut().zip(more)).for_each(|(sum, more)| sum.add(more));
}
