//! Kernel records to counts: ordering, address spaces, unwinding.
//!
//! [`Recorder`] takes records as values and asks the kernel nothing, so a recording can be
//! replayed. [`Decoder`] makes those values from the bytes of a ring. What the unwinder needs from
//! an image's file comes through that image's [`ImageReader`].
//!
//! ```
//! use oprofile_decode::*;
//! use profile::{Event, Identity, Image, ImageKind, Offset, Profile, RuntimeAddr};
//! use unwind::{Backing, Code, ImageBytes, Mapping};
//!
//! let image = Image::new("/bin/app", ImageKind::File, Identity::Unrecorded);
//! let code = Code::new(Backing::Image(image, ImageBytes::Unavailable), 7);
//! let (start, end) = (RuntimeAddr(0x1000), RuntimeAddr(0x2000));
//! let mapping = Mapping { start, end, offset: Offset(0), code };
//!
//! // The sample arrives first, from another CPU, but is counted after the mapping.
//! let mut recorder = Recorder::new(vec![Event::default()], [(0, 0)], CountingOptions::default());
//! recorder.sample(&SampleRecord { time: 3, pid: 7, ip: RuntimeAddr(0x1010), ..Default::default() });
//! recorder.change(1, Change::Exec { pid: 7 });
//! recorder.change(2, Change::Map { pid: 7, mapping });
//! recorder.settle(3);
//!
//! let mut profile = Profile::default();
//! recorder.take_batch().add_to(&mut profile, 0, &mut Nameless);
//! assert_eq!(profile.samples().next().unwrap().leaf.offset, Offset(0x10));
//! ```

#![forbid(unsafe_code)]

mod batch;
mod counter;
mod decode;
mod layout;
mod maps;
mod nameless;
mod options;
mod origin;
mod owners;
mod queue;
mod raw;
mod recorder;
mod records;
mod stack;
mod tally;
mod tasks;
mod throttling;
mod wall_clock;
mod weight;

pub use batch::{AnonymousFrame, Batch, Namer, UnnamedFrame};
pub use decode::{Decoder, Record};
pub use layout::{SampleLayout, copy_without_unused_stack};
pub use maps::{FileId, Mapped, MappedKind, parse_all_maps, parse_maps};
pub use nameless::Nameless;
pub use options::CountingOptions;
pub use origin::Origin;
pub use owners::CgroupReader;
pub use raw::{RawRecord, raw_records};
pub use recorder::Recorder;
pub use records::{Change, KernelSymbol, Mode, SampleDetails, SampleRecord, ThreadChange};
pub use wall_clock::{BlockedAt, EVERY_SWITCH, Inspection, SOME_SWITCHES};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
