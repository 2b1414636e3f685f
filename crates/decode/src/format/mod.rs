//! The kernel's records as bytes, in a ring or in a `perf.data` file. perf_event_open(2) describes
//! their layouts.

mod decoder;
mod fields;
mod flat;
mod layout;
mod raw;
mod record;
mod samples;
mod side_band;
mod start_up_block;
mod unused_stack;

pub use self::decoder::{Decoder, LayoutError, OpenEvent};
pub use self::fields::{ByteOrder, Fields};
pub(crate) use self::flat::FlatPattern;
pub use self::layout::{Dialect, Layout};
pub use self::raw::{RawRecord, raw_records};
pub use self::record::{KernelSymbol, Record};
pub use self::unused_stack::StackRoom;
