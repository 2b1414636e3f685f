//! Which images the reports of an archived profile will need.

use std::collections::{BTreeMap, BTreeSet};

use profile::{Image, ImageId, Offset, Profile};

/// An image that a report will look into, with the offsets of its frames.
pub struct NeededImage<'a> {
    pub image: &'a Image,
    /// Whether samples are filed under the image, which is not so for a library.
    pub is_application: bool,
    pub offsets: BTreeSet<Offset>,
}

/// The images of all frames, in path order.
pub fn needed_images(profile: &Profile) -> Vec<NeededImage<'_>> {
    let in_stacks = profile.stacks.iter().map(|(_, _, frame)| frame);
    let in_arcs = profile
        .loose_arcs()
        .flat_map(|(arc, _)| [arc.caller, arc.callee]);
    let mut offsets: BTreeMap<ImageId, BTreeSet<Offset>> = BTreeMap::new();
    for frame in in_stacks.chain(in_arcs) {
        offsets.entry(frame.image).or_default().insert(frame.offset);
    }
    let apps: BTreeSet<_> = profile.samples().map(|sample| sample.context.app).collect();
    let mut needed: Vec<_> = (offsets.into_iter())
        .map(|(image, offsets)| NeededImage {
            image: profile.image(image),
            is_application: apps.contains(&image),
            offsets,
        })
        .collect();
    needed.sort_by_key(|needed| needed.image.path.as_os_str());
    needed
}
