//! Frames without functions, for replays that have no files to read.

use profile::{Frame, Identity, Image, ImageId, ImageKind, Offset, Profile};

use crate::namer::{Namer, UnnamedFrame};

/// The kernel is the image `kernel`, and anonymous code at some time is `anon@TIME`. In both, the
/// offset is the address.
pub struct Nameless;

impl Namer for Nameless {
    fn frame(&mut self, profile: &mut Profile, frame: UnnamedFrame<'_>) -> Option<Frame> {
        let (image, offset) = match frame {
            UnnamedFrame::Kernel(address) => (self.kernel(profile), Offset(address.0)),
            UnnamedFrame::Image { image, offset, .. } => (profile.copy_image(image), offset),
            UnnamedFrame::Anonymous(anonymous) => {
                let name = format!("anon@{}", anonymous.time);
                let image = Image::new(name, ImageKind::File, Identity::Unrecorded);
                (profile.add_image(image), Offset(anonymous.address.0))
            }
        };
        Some(Frame { image, offset })
    }

    fn kernel(&mut self, profile: &mut Profile) -> ImageId {
        profile.add_image(Image::new(
            "kernel",
            ImageKind::Kallsyms,
            Identity::Unrecorded,
        ))
    }
}
