//! Kernel records to counts, for rings and `perf.data` files alike.
//!
//! A [`Decoder`] turns bytes into [`Record`]s, each by the [`Layout`] of its event. An
//! [`Aggregator`] puts their [`Sample`]s and [`Change`]s in order, and sums the samples into a
//! [`Batch`]. Neither asks the kernel anything, so a recording can be replayed.
//!
//! ```
//! use oprofile_decode::*;
//! use profile::{Event, EventId, Identity, Image, ImageKind, Offset, Profile, RuntimeAddr};
//! use unwind::{Backing, Code, ImageBytes, Mapping};
//!
//! let image = Image::new("/bin/app", ImageKind::File, Identity::Unrecorded);
//! let code = Code::new(Backing::Image(image, ImageBytes::Unavailable), 7, None);
//! let (start, end) = (RuntimeAddr(0x1000), RuntimeAddr(0x2000));
//! let mapping = Mapping { start, end, offset: Offset(0), code };
//!
//! // The sample arrives first, from another CPU, but is counted after the mapping.
//! let mut aggregator = Aggregator::new(Config { events: vec![Event::default()], ..Config::default() });
//! aggregator.sample(&Sample { time: 3, pid: 7, ip: RuntimeAddr(0x1010), ..Sample::default() });
//! aggregator.change(1, ThreadId::main(7), Change::Exec { name: None });
//! aggregator.change(2, ThreadId::main(7), Change::Map(mapping));
//! aggregator.settle(3);
//!
//! let mut profile = Profile::default();
//! aggregator.take_batch().add_to(&mut profile, EventId(0), &mut Nameless);
//! assert_eq!(profile.samples().next().unwrap().leaf.offset, Offset(0x10));
//! ```

#![forbid(unsafe_code)]

mod aggregator;
mod batch;
mod chain;
mod change;
mod config;
mod counter;
mod event_counts;
mod format;
mod frames;
mod interpreted;
mod interpreted_stack;
mod labels;
mod maps;
mod nameless;
mod namer;
mod origin;
mod payloads;
mod probe_sites;
mod queue;
mod sample;
mod stack;
mod system_calls;
mod tasks;
mod waker_labels;
mod wall_clock;
mod weight;

pub use aggregator::Aggregator;
pub use batch::Batch;
pub use change::{BlockedAt, Change, InterpreterFrames, SeenDescriptor, ThreadId, WakingBy};
pub use config::{Config, SampledKernel};
pub use counter::{Escaped, Missed, ProbeTotals, Sampled, Tracing};
pub use format::{
    ByteOrder, Decoder, Dialect, Fields, KernelSymbol, Layout, LayoutError, OpenEvent, RawRecord,
    Record, StackRoom, raw_records,
};
pub use interpreted::{NativeState, ReadPause, ReadScope, Reads, ThreadRead};
pub use labels::CgroupReader;
pub use maps::{FileId, Mapped, MappedKind, parse_maps};
pub use nameless::Nameless;
pub use namer::{AnonymousFrame, Namer, UnnamedFrame};
pub use origin::Origin;
pub use probe_sites::{CallFrame, PROBE_FIELDS, ProbeSite, ProbeSites, TracedFunction};
pub use sample::{Mode, Role, Sample};
pub use system_calls::{SystemCallPoint, SystemCalls};
pub use wall_clock::{Inspection, Inspections, Reason, Traffic, WaitReader};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
