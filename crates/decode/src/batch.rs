//! The samples of one checkpoint, counted but not yet named.
//!
//! Naming reads files, so it happens later and on another thread. Until then a frame's image id
//! is a position in the batch's own list of code.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use profile::{
    Context, Event, EventId, Frame, Function, Image, ImageId, LinkAddr, NamedFrame, Offset,
    Profile, RuntimeAddr, StackId, StackTree,
};

use crate::HashMap;
use crate::tally::Tally;
use crate::wall_clock::HeldFrame;
use unwind::{Backing, Code, Mapping, Region};

/// The kernel's id in a batch. The offsets of its frames are addresses, and as an application it
/// stands for kernel threads.
pub(crate) const KERNEL: ImageId = ImageId(u32::MAX);

/// Stands between a frame and a caller that is real only if it is in another function. That is
/// known once both have names.
pub(crate) const DOUBT: Frame = Frame {
    image: ImageId(u32::MAX - 1),
    offset: Offset(0),
};

/// Stands for the stack of time that no sample has placed. Its offsets index [`NO_STACK_NAMES`].
pub(crate) const NO_STACK: ImageId = ImageId(u32::MAX - 2);
const NO_STACK_NAMES: [&str; 2] = ["[wait, no stack]", "[running, no stack]"];

/// The pid, the address and the time of a frame in anonymous memory.
pub(crate) type Moment = (u32, RuntimeAddr, u64);

/// A frame as the recorder knows it, before its function has been looked up.
#[derive(Clone, Copy, Debug)]
pub enum UnnamedFrame<'a> {
    Kernel(RuntimeAddr),
    Image {
        code: &'a Arc<Code>,
        image: &'a Image,
        offset: Offset,
    },
    Anonymous(AnonymousFrame<'a>),
}

/// A frame in anonymous memory. It has a time, because JIT compilers reuse addresses.
#[derive(Clone, Copy, Debug)]
pub struct AnonymousFrame<'a> {
    pub region: &'a Region,
    /// The process that mapped the region, which may be an ancestor of `pid`.
    pub mapped_by: u32,
    pub pid: u32,
    pub address: RuntimeAddr,
    pub time: u64,
}

/// Turns unnamed frames into frames of a profile, and adds the images and functions that they need.
/// It is given an image's frames one after the other, in ascending order.
pub trait Namer {
    fn frame(&mut self, profile: &mut Profile, place: UnnamedFrame<'_>) -> Frame;

    /// The application of kernel threads.
    fn kernel(&mut self, profile: &mut Profile) -> ImageId;
}

/// The samples that were counted between two checkpoints.
#[derive(Debug)]
pub struct Batch {
    pub(crate) serial: u32,
    /// The samples of each event.
    pub(crate) tallies: Vec<Tally>,
    code: Vec<Arc<Code>>,
    /// The offset of a frame in anonymous memory is an index here.
    anonymous_frames: Vec<Moment>,
    /// The positions in `code`, unless each code's own slot has that.
    positions: Option<HashMap<usize, ImageId>>,
    /// What other threads have counted in the same time.
    pub(crate) others: Vec<Batch>,
}

impl Batch {
    pub(crate) fn new(events: &[Event]) -> Self {
        static NEXT_SERIAL: AtomicU32 = AtomicU32::new(1);
        Self {
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            tallies: events.iter().map(Tally::new).collect(),
            code: Vec::new(),
            anonymous_frames: Vec::new(),
            positions: None,
            others: Vec::new(),
        }
    }

    /// Leaves the codes' slots to the batch that another thread fills.
    pub(crate) fn beside_another(mut self) -> Self {
        self.positions = Some(HashMap::default());
        self
    }

    /// Completes the batch, and leaves an empty one with room for as many stacks.
    pub(crate) fn take(&mut self, events: &[Event]) -> Self {
        let mut next = Self::new(events);
        next.positions = self.positions.as_ref().map(|_| HashMap::default());
        for (new, old) in next.tallies.iter_mut().zip(&mut self.tallies) {
            old.close();
            new.profile.stacks.reserve(old.profile.stacks.id_count());
        }
        std::mem::replace(self, next)
    }

    #[inline]
    pub(crate) fn image(&mut self, code: &Arc<Code>) -> ImageId {
        if let Some(positions) = &mut self.positions {
            return *positions.entry(code.key()).or_insert_with(|| {
                self.code.push(code.clone());
                ImageId(self.code.len() as u32 - 1)
            });
        }
        let slot = code.slot.load(Ordering::Relaxed);
        if (slot >> 32) as u32 == self.serial {
            return ImageId(slot as u32);
        }
        let index = self.code.len() as u32;
        self.code.push(code.clone());
        code.slot.store(
            u64::from(self.serial) << 32 | u64::from(index),
            Ordering::Relaxed,
        );
        ImageId(index)
    }

    /// How many frames in anonymous memory it has been given.
    pub(crate) fn anonymous_count(&self) -> usize {
        self.anonymous_frames.len()
    }

    #[inline]
    pub(crate) fn frame(&mut self, mapping: &Mapping, moment: Moment) -> Frame {
        let offset = match mapping.code.backing {
            Backing::Image(..) => mapping.offset_of(moment.1),
            Backing::Anonymous(_) => {
                self.anonymous_frames.push(moment);
                Offset(self.anonymous_frames.len() as u64 - 1)
            }
        };
        Frame {
            image: self.image(&mapping.code),
            offset,
        }
    }

    /// `frame` in a form that a later batch can [restore](Self::restore).
    pub(crate) fn hold(&self, frame: Frame) -> HeldFrame {
        match self.code.get(frame.image.0 as usize) {
            None => HeldFrame::Plain(frame),
            Some(code) if code.image().is_some() => HeldFrame::InImage(code.clone(), frame.offset),
            Some(code) => {
                HeldFrame::Anonymous(code.clone(), self.anonymous_frames[frame.offset.0 as usize])
            }
        }
    }

    pub(crate) fn restore(&mut self, held: &HeldFrame) -> Frame {
        let (code, offset) = match held {
            HeldFrame::Plain(frame) => return *frame,
            HeldFrame::InImage(code, offset) => (code, *offset),
            HeldFrame::Anonymous(code, moment) => {
                self.anonymous_frames.push(*moment);
                (code, Offset(self.anonymous_frames.len() as u64 - 1))
            }
        };
        Frame {
            image: self.image(code),
            offset,
        }
    }

    fn place(&self, frame: Frame) -> UnnamedFrame<'_> {
        if frame.image == KERNEL {
            return UnnamedFrame::Kernel(RuntimeAddr(frame.offset.0));
        }
        let code = &self.code[frame.image.0 as usize];
        match &code.backing {
            Backing::Image(image, _) => UnnamedFrame::Image {
                code,
                image,
                offset: frame.offset,
            },
            Backing::Anonymous(region) => {
                let (pid, address, time) = self.anonymous_frames[frame.offset.0 as usize];
                UnnamedFrame::Anonymous(AnonymousFrame {
                    region,
                    mapped_by: code.pid,
                    pid,
                    address,
                    time,
                })
            }
        }
    }

    /// Adds the samples and the books of the recorder's `event`th event to `profile`.
    pub fn add_to(&self, profile: &mut Profile, event: usize, namer: &mut impl Namer) {
        for other in &self.others {
            other.add_to(profile, event, namer);
        }
        let unnamed = &self.tallies[event].profile;
        let stacks = self.add_stacks(&unnamed.stacks, profile, namer);
        let event = profile.add_event(unnamed.event(EventId(0)).clone());
        let mut apps = HashMap::default();
        profile.add_counts(unnamed, |profile, sample| {
            let app = *apps.entry(sample.context.app).or_insert_with(|| {
                let code = self.code.get(sample.context.app.0 as usize);
                match code.and_then(|code| code.image()) {
                    Some(image) => profile.copy_image(image),
                    None => namer.kernel(profile),
                }
            });
            let context = Context {
                event,
                app,
                ..sample.context
            };
            Some((context, stacks[sample.stack.index()]))
        });
        profile.add_books(unnamed);
    }

    /// Returns the id in `profile` of each `unnamed` stack.
    fn add_stacks(
        &self,
        unnamed: &StackTree,
        profile: &mut Profile,
        namer: &mut impl Namer,
    ) -> Vec<StackId> {
        let mut frames: Vec<_> = unnamed.iter().map(|(.., frame)| frame).collect();
        let places = (0_u32..).zip(&frames).filter(|&(_, &at)| at != DOUBT);
        let mut places: Vec<_> = places.map(|(i, at)| (at.image, i, at.offset)).collect();
        places.sort_unstable_by_key(|&(image, _, offset)| {
            u128::from(image.0) << 64 | u128::from(offset.0)
        });
        for same in places.chunk_by(|a, b| (a.0, a.2) == (b.0, b.2)) {
            let named = match frames[same[0].1 as usize] {
                frame if frame.image == NO_STACK => profile.add_frame(no_stack(frame.offset)),
                frame => namer.frame(profile, self.place(frame)),
            };
            same.iter()
                .for_each(|&(_, i, _)| frames[i as usize] = named);
        }
        drop(places);

        profile.stacks.reserve(frames.len());
        let mut stacks = vec![StackId::ROOT, StackId::CUT];
        stacks.reserve(frames.len());
        for ((_, callers, _), frame) in unnamed.iter().zip(frames) {
            let mut named = stacks[callers.index()];
            if matches!(unnamed.split(callers), Some((_, DOUBT)))
                && let Some((further, caller)) = profile.stacks.split(named)
                && in_one_function(profile, caller, frame)
            {
                named = further;
            }
            stacks.push(match frame {
                DOUBT => named,
                _ => profile.stacks.push(named, frame),
            });
        }
        stacks
    }
}

fn no_stack(offset: Offset) -> NamedFrame {
    let function = Function {
        start: offset,
        size: 1,
        address: LinkAddr(offset.0),
        name: NO_STACK_NAMES[offset.0 as usize].into(),
    };
    let image = Image {
        path: "[no stack]".into(),
        ..Image::anonymous("[no stack]", 0, RuntimeAddr(0), RuntimeAddr(1))
    };
    (image, offset, Some(function))
}

fn in_one_function(profile: &Profile, a: Frame, b: Frame) -> bool {
    let start = |frame: Frame| Some(profile.image(frame.image).functions.at(frame.offset)?.start);
    a.image == b.image && start(a).is_some() && start(a) == start(b)
}
