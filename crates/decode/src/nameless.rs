//! Frames without functions, for replays that have no files to read.

use profile::{Frame, Identity, Image, ImageId, ImageKind, Offset, Profile};

use crate::{Namer, UnnamedFrame};

/// The kernel is the image `kernel`, and anonymous code at some time is `anon@TIME`. In both, the
/// offset is the address.
pub struct Nameless;

impl Namer for Nameless {
    fn frame(&mut self, profile: &mut Profile, place: UnnamedFrame<'_>) -> Frame {
        let (image, offset) = match place {
            UnnamedFrame::Kernel(address) => (self.kernel(profile), Offset(address.0)),
            UnnamedFrame::Image { image, offset, .. } => (profile.copy_image(image), offset),
            UnnamedFrame::Anonymous(moment) => {
                let name = format!("anon@{}", moment.time);
                let image = Image::new(name, ImageKind::File, Identity::Unrecorded);
                (profile.add_image(image), Offset(moment.address.0))
            }
        };
        Frame { image, offset }
    }

    fn kernel(&mut self, profile: &mut Profile) -> ImageId {
        profile.add_image(Image::new(
            "kernel",
            ImageKind::Kallsyms,
            Identity::Unrecorded,
        ))
    }
}
