//! Finds the frames of an interpreted language in another process's memory.
//!
//! That memory is untrusted input: every read and every loop here is bounded, and nothing is ever
//! written. The runtime runs on this machine, so it has our byte order. Only 64-bit processes are
//! read.
//!
//! To add a language, implement [`Runtime`] and list it in [`RUNTIMES`]. If its calls lie on the
//! heap, as those of PHP and Ruby do, a [`CallReader`] is all that the recorder needs besides.
//!
//! ```
//! use oprofile_runtimes::Build;
//!
//! assert!(Build::may_be_in("/usr/lib/libpython3.12.so.1.0".as_ref()));
//! assert!(Build::may_be_in("/jdk/lib/server/libjvm.so".as_ref()));
//! assert!(!Build::may_be_in("/usr/lib/libc.so.6".as_ref()));
//! ```

pub mod cpython;
mod heap;
pub mod hotspot;
mod memory;
mod process;
mod runtime;
mod snapshot;
mod splice;

pub use heap::{Anchor, Call, CallReader, Placement, Stack, Thread};
pub use memory::{Memory, Unreadable};
pub use process::ProcessMemory;
pub use runtime::{Build, Frames, Instance, RUNTIMES, Runtime, without_functions};
pub use snapshot::Snapshot;
pub use splice::{NativeFrame, NativeKind, runners};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
