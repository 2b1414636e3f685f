//! The model of a profile: images, stacks, counts and losses.
//!
//! A profile stores facts only. Flat reports, call arcs and flame graphs are all folds over its
//! one table of stacks.
//!
//! ```
//! use oprofile_profile::*;
//!
//! let mut profile = Profile::default();
//! let event = profile.add_event(Event::default());
//! let image = profile.add_image(Image::new("/bin/app", ImageKind::File, Identity::Unrecorded));
//! let frame = |offset| Frame { image, offset: Offset(offset) };
//!
//! // The code at offset 0x10 called that at 0x80, which was sampled three times.
//! let caller = profile.stacks.push(StackId::ROOT, frame(0x10));
//! let stack = profile.stacks.push(caller, frame(0x80));
//! profile.add_samples(Context::new(event, image), stack, 3);
//!
//! let (arc, count) = profile.arcs().next().unwrap();
//! assert_eq!((arc.caller, arc.callee, count), (frame(0x10), frame(0x80), 3));
//! ```

#![forbid(unsafe_code)]

mod address;
mod arcs;
mod books;
mod conditions;
mod counts;
mod event;
mod frame_view;
mod image;
mod labels;
mod merge;
mod model;
mod notice;
mod own_code;
mod rewrite;
mod run;
mod runs;
mod source;
mod stack;
mod text;
mod timeline;

pub use address::{LinkAddr, Offset, RuntimeAddr};
pub use books::{Books, Coverage, Unplaced};
pub use conditions::{Conditions, Members, Quota, Reading, Series};
pub use counts::{CallArc, Context};
pub use event::{Cpu, Event, EventId, Unit};
pub use frame_view::{FrameView, has_pythons_name};
pub use image::{
    Function, Functions, Identity, Image, ImageId, ImageKind, Language, NamedFrame, Whereabouts,
    without_dot,
};
pub use labels::{Interrupt, LabelKey, Labels, Latency, State, WaitKind, Waker};
pub use model::{Profile, StackCount};
pub use notice::{Level, Notice};
pub use own_code::is_own_code;
pub use rewrite::Rewrite;
pub use run::{Run, SharedCounter};
pub use runs::Runs;
pub use source::{SourceFrame, SourceFunction};
pub use stack::{Frame, StackId, StackTree};
pub use text::printable;
pub use timeline::{Cell, CellBuffer, LabelsId, LateWakers, Slice, SliceId, Stamp};

/// The deepest stack that is recorded or read back.
pub const MAX_STACK_DEPTH: usize = 65_536;
/// The longest name, in bytes, that is recorded or read back.
pub const MAX_NAME_LEN: usize = 1 << 20;

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type IndexSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;
type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
