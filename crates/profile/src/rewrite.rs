//! A changed copy of a profile: a selection, another filing, new names, shorter stacks.

use std::cell::RefCell;
use std::num::NonZeroUsize;

use crate::{Context, Frame, ImageId, NamedFrame, Profile};

/// How a copy differs from its original. All ids are those of the original, and each method
/// changes nothing unless it is overridden.
pub trait Rewrite {
    /// The context for the samples of `context` at `leaf`, or `None` to leave them out. It is
    /// also asked about each loose arc, with the caller as `leaf`.
    fn context(&self, _original: &Profile, context: Context, _leaf: Frame) -> Option<Context> {
        Some(context)
    }

    /// What takes the place of `frame`, if anything does.
    fn replacement(&self, _original: &Profile, _frame: Frame) -> Option<NamedFrame> {
        None
    }

    /// The most frames of a stack. A deeper one loses its outer frames, and is marked as cut.
    fn depth(&self) -> NonZeroUsize {
        NonZeroUsize::MAX
    }

    /// Makes any change that the other methods cannot tell of.
    fn finish(&self, _copy: &mut Profile) {}
}

impl Profile {
    /// A copy that is changed as `rewrite` says, with only the images that it uses. Its events,
    /// runs and books are the same.
    pub fn rewritten(&self, rewrite: &(impl Rewrite + ?Sized)) -> Profile {
        let copies = RefCell::new(vec![None; self.images().len()]);
        let copy_image = |copy: &mut Profile, id: ImageId| {
            *copies.borrow_mut()[id.0 as usize]
                .get_or_insert_with(|| copy.copy_image(self.image(id)))
        };
        let copy_frame = |copy: &mut Profile, frame: Frame| match rewrite.replacement(self, frame) {
            Some(replacement) => copy.add_frame(replacement),
            None => Frame {
                image: copy_image(copy, frame.image),
                ..frame
            },
        };
        let copy_context = |copy: &mut Profile, context, leaf: Frame| {
            let context = rewrite.context(self, context, leaf)?;
            // Samples that are filed under their own image follow it when it is replaced.
            let app = if context.app == leaf.image {
                copy_frame(copy, leaf).image
            } else {
                copy_image(copy, context.app)
            };
            Some(Context { app, ..context })
        };
        let mut copy = Profile::default();
        copy.add_mapped(self, rewrite.depth().get(), copy_frame, copy_context);
        rewrite.finish(&mut copy);
        copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::merge::tests::profile;
    use crate::{Image, Offset, StackId};

    /// Each stack's offsets, outermost first, with whether it is cut and its count.
    fn stacks(profile: &Profile) -> Vec<(Vec<u64>, bool, u64)> {
        let describe = |sample: crate::StackCount| {
            let (mut offsets, mut outer) = (Vec::new(), sample.stack);
            while let Some((callers, frame)) = profile.stacks.split(outer) {
                offsets.insert(0, frame.offset.0);
                outer = callers;
            }
            (offsets, outer == StackId::CUT, sample.count)
        };
        profile.samples().map(describe).collect()
    }

    #[test]
    fn only_a_stack_that_loses_frames_is_marked_as_cut() {
        struct TwoFrames;
        impl Rewrite for TwoFrames {
            fn depth(&self) -> NonZeroUsize {
                NonZeroUsize::new(2).unwrap()
            }
        }
        let original = profile(1, &[(&[1, 2, 3], 1), (&[2, 3], 2), (&[7, 2, 3], 4)]);
        assert_eq!(
            stacks(&original.rewritten(&TwoFrames)),
            [(vec![2, 3], true, 5), (vec![2, 3], false, 2)]
        );
    }

    #[test]
    fn an_image_that_is_no_longer_used_is_left_out() {
        struct MoveOrDrop;
        impl Rewrite for MoveOrDrop {
            fn context(&self, _: &Profile, context: Context, leaf: Frame) -> Option<Context> {
                (leaf.offset == Offset(1)).then_some(context)
            }
            fn replacement(&self, _: &Profile, _: Frame) -> Option<NamedFrame> {
                Some((Image::no_vmlinux(), Offset(9), None))
            }
        }
        let copy = profile(1, &[(&[1], 3), (&[2], 4)]).rewritten(&MoveOrDrop);
        assert_eq!(stacks(&copy), [(vec![9], false, 3)]);
        let images: Vec<_> = copy.images().map(|(_, image)| image).collect();
        assert_eq!(images, [&Image::no_vmlinux()]);
    }
}
