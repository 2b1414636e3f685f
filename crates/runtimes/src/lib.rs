//! Finds the frames of an interpreted language in another process's memory.
//!
//! That memory is untrusted input: every read and every loop here is bounded, and nothing is ever
//! written. The runtime runs on this machine, so it has our byte order. Only 64-bit processes are
//! read.

pub mod cpython;
pub mod hotspot;
mod memory;
mod process;
mod snapshot;
mod splice;

use profile::SourceFrame;

pub use memory::{Memory, Unreadable};
pub use process::ProcessMemory;
pub use snapshot::Snapshot;
pub use splice::{NativeFrame, NativeKind, runners};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

/// A language's runtime in one process.
pub trait Runtime: Send {
    /// What the runtime must be told of a sampled thread.
    type Thread<'a>;
    /// The language's calls. CPython keeps them on its heap, and so gives a whole stack at once.
    /// HotSpot keeps each in a frame of the thread's stack, and is asked as the unwinder comes to it.
    type Calls;

    /// The calls that `thread` was in.
    fn calls(&mut self, thread: Self::Thread<'_>) -> Result<Self::Calls, Unreadable>;
}

/// A running function of the language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub frame: SourceFrame,
    pub anchor: Anchor,
}

/// Which native frame runs a call. In a stack, the call stands as that frame's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// The frame whose part of the thread's stack has this address.
    At(u64),
    /// The next frame of the evaluator, which holds one of these words.
    Holding([u64; 2]),
}
