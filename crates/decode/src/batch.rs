//! The samples of one checkpoint, counted but not yet named.
//!
//! Naming reads files, so it happens later and on another thread.

use profile::{
    Context, Event, EventId, Frame, Function, Image, ImageId, LinkAddr, NamedFrame, Offset,
    Profile, RuntimeAddr, SourceFrame, StackId, StackTree,
};
use unwind::Backing;

use crate::HashMap;
use crate::event_counts::EventCounts;
use crate::frames::{DOUBT, FrameKind, FrameKinds, naming_order};
use crate::namer::{AnonymousFrame, Namer, UnnamedFrame};

/// The samples that were counted between two checkpoints.
#[derive(Debug)]
pub struct Batch {
    pub(crate) kinds: FrameKinds,
    /// By the event's id.
    events: Vec<EventCounts>,
    /// Ticks of earlier batches once more, now with their wakers.
    pub(crate) late_wakers: Option<EventCounts>,
    /// What other threads have counted in the same time.
    pub(crate) others: Vec<Batch>,
}

impl Batch {
    pub(crate) fn new(events: &[Event], kinds: FrameKinds) -> Self {
        Self {
            kinds,
            events: events.iter().map(EventCounts::new).collect(),
            late_wakers: None,
            others: Vec::new(),
        }
    }

    /// Completes the batch, and leaves an empty one in its place.
    pub(crate) fn take(&mut self) -> Self {
        self.late_wakers
            .iter_mut()
            .for_each(|late| _ = late.close());
        let next = Self {
            kinds: self.kinds.successor(),
            events: self.events.iter_mut().map(EventCounts::close).collect(),
            late_wakers: None,
            others: Vec::new(),
        };
        std::mem::replace(self, next)
    }

    #[inline]
    pub(crate) fn counts(&mut self, event: EventId) -> &mut EventCounts {
        &mut self.events[event.0 as usize]
    }

    /// Adds the samples and the books of `event` to `profile`, where the event may get another id.
    pub fn add_to(&self, profile: &mut Profile, event: EventId, namer: &mut impl Namer) {
        for other in &self.others {
            other.add_to(profile, event, namer);
        }
        self.add_counts(&self.events[event.0 as usize], profile, namer);
    }

    /// Adds the ticks of earlier batches whose wakers have become known, as
    /// [`LateWakers`](profile::LateWakers) takes them.
    pub fn add_late_wakers_to(&self, profile: &mut Profile, namer: &mut impl Namer) {
        if let Some(counts) = &self.late_wakers {
            self.add_counts(counts, profile, namer);
        }
    }

    fn add_counts(&self, counts: &EventCounts, profile: &mut Profile, namer: &mut impl Namer) {
        let stacks = self.add_stacks(&counts.profile.stacks, profile, namer);
        let event = profile.add_event(counts.event().clone());
        let mut apps = HashMap::default();
        profile.add_counts(&counts.profile, |profile, sample| {
            let app = apps.entry(sample.context.app);
            let context = Context {
                event,
                app: *app.or_insert_with_key(|&app| self.add_app(app, profile, namer)),
                ..sample.context
            };
            Some((context, stacks[sample.stack.index()]))
        });
        counts.wakers.name(profile, &stacks, namer);
        profile.add_books(&counts.profile);
    }

    fn add_app(&self, app: ImageId, profile: &mut Profile, namer: &mut impl Namer) -> ImageId {
        if let FrameKind::Image(code) = self.kinds.get(app)
            && let Some(image) = code.image()
        {
            return profile.copy_image(image);
        }
        namer.kernel(profile)
    }

    /// Returns the id in `profile` of each `unnamed` stack.
    fn add_stacks(
        &self,
        unnamed: &StackTree,
        profile: &mut Profile,
        namer: &mut impl Namer,
    ) -> Vec<StackId> {
        let frames = self.add_frames(unnamed, profile, namer);
        profile.stacks.reserve(frames.len());
        let mut stacks = vec![StackId::ROOT, StackId::CUT];
        stacks.reserve(frames.len());
        for ((_, callers, _), frame) in unnamed.iter().zip(frames) {
            let mut named = stacks[callers.index()];
            let Some(frame) = frame else {
                stacks.push(named);
                continue;
            };
            if matches!(unnamed.split(callers), Some((_, DOUBT)))
                && let Some((further, caller)) = profile.stacks.split(named)
                && in_one_function(profile, caller, frame)
            {
                named = further;
            }
            stacks.push(profile.stacks.push(named, frame));
        }
        stacks
    }

    /// Names the innermost frame of each `unnamed` stack, and each distinct frame only once.
    fn add_frames(
        &self,
        unnamed: &StackTree,
        profile: &mut Profile,
        namer: &mut impl Namer,
    ) -> Vec<Option<Frame>> {
        /// A nested `Frame` would add eight bytes of padding.
        struct Occurrence {
            image: ImageId,
            position: u32,
            offset: Offset,
        }
        let frames = unnamed.iter().map(|(.., frame)| frame).zip(0..);
        let mut all = Vec::from_iter(frames.map(|(frame, position)| Occurrence {
            image: frame.image,
            position,
            offset: frame.offset,
        }));
        all.sort_unstable_by_key(|frame| naming_order(frame.image, frame.offset));
        let mut named = vec![None; all.len()];
        for same in all.chunk_by(|a, b| (a.image, a.offset) == (b.image, b.offset)) {
            let frame = add_frame(
                self.kinds.get(same[0].image),
                same[0].offset,
                profile,
                namer,
            );
            for occurrence in same {
                named[occurrence.position as usize] = frame;
            }
        }
        named
    }
}

/// `None` for a frame that only marks a doubt, or that the namer leaves out.
fn add_frame(
    kind: &FrameKind,
    offset: Offset,
    profile: &mut Profile,
    namer: &mut impl Namer,
) -> Option<Frame> {
    let address = RuntimeAddr(offset.0);
    let unnamed = match *kind {
        FrameKind::Kernel => UnnamedFrame::Kernel(address),
        FrameKind::Image(ref code) => UnnamedFrame::Image {
            code,
            image: code.image()?,
            offset,
        },
        FrameKind::Anonymous {
            ref code,
            pid,
            time,
        } => {
            let Backing::Anonymous(region) = &code.backing else {
                return None;
            };
            UnnamedFrame::Anonymous(AnonymousFrame {
                region,
                mapped_by: code.pid,
                pid,
                address,
                time,
            })
        }
        FrameKind::Source(ref function) => {
            let (function, line) = (function.clone(), offset.0 as u32);
            return Some(profile.add_frame(SourceFrame { function, line }.named()));
        }
        FrameKind::Doubt => return None,
        FrameKind::UnsampledWait => {
            return Some(profile.add_frame(no_stack(0, "[wait, no stack]")));
        }
        FrameKind::NotSampled => return Some(profile.add_frame(no_stack(2, "[not sampled]"))),
        FrameKind::UnsampledCall => {
            return Some(profile.add_frame(no_stack(3, "[call, no stack]")));
        }
        FrameKind::UnsampledRun => {
            return Some(profile.add_frame(no_stack(1, "[running, no stack]")));
        }
    };
    namer.frame(profile, unnamed)
}

/// A function of one byte at `address` in the made-up image `[no stack]`.
fn no_stack(address: u64, name: &str) -> NamedFrame {
    let function = Function {
        start: Offset(address),
        size: 1,
        address: LinkAddr(address),
        name: name.into(),
    };
    let image = Image {
        path: "[no stack]".into(),
        ..Image::anonymous("[no stack]", 0, RuntimeAddr(0), RuntimeAddr(1))
    };
    (image, Offset(address), Some(function))
}

fn in_one_function(profile: &Profile, a: Frame, b: Frame) -> bool {
    let start = |frame: Frame| Some(profile.image(frame.image).functions.at(frame.offset)?.start);
    a.image == b.image && start(a).is_some() && start(a) == start(b)
}
