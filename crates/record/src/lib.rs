//! Kernel records to profile: ordering, address spaces, unwinding, counting.
//!
//! [`Recorder`] takes records as values and asks the kernel nothing, so a recording can be
//! replayed. [`Decoder`] makes those values from the bytes of a ring.

#![forbid(unsafe_code)]

mod batch;
mod code;
mod counter;
mod decode;
mod fast_path;
mod maps;
mod nameless;
mod queue;
mod recorder;
mod records;
mod space;
mod stack;
mod tally;
mod tasks;
mod unwind;
mod weight;

pub use batch::{Batch, Moment, Namer, Place};
pub use code::{Backing, Code, Container, Contents, Region};
pub use decode::{Decoder, Layout, RawRecord, Record, raw_records};
pub use maps::{FileId, Mapped, MappedKind, parse_maps};
pub use nameless::Nameless;
pub use recorder::{Options, Recorder};
pub use records::{Change, KernelSymbol, Mode, Sample, UserState};
pub use space::Mapping;
pub use unwind::register_mask;

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
