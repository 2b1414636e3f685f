//! Interpreters that keep their calls on the heap, where they change within microseconds.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use profile::SourceFrame;

use crate::{Memory, Unreadable};

/// Reads the calls of one interpreter's threads. It may remember what it has read, but checks that
/// before each use.
pub trait CallReader: Debug + Send + Sync {
    /// A reader for the same build, in a process that has its [root](Placement::root) at `root`.
    fn for_root(&self, root: u64) -> Box<dyn CallReader>;

    fn calls(&mut self, thread: Thread<'_>) -> Result<Stack, Unreadable>;
}

/// Where an interpreter is in a process.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The address of the variable from which the threads are found.
    pub root: u64,
    /// The machine code of the whole file.
    pub code: Range<u64>,
    /// The function that runs bytecode.
    pub evaluator: Range<u64>,
    /// Knows the build's layouts, and is the pattern for each [`reader`](Self::reader).
    pub pattern: Arc<dyn CallReader>,
}

impl Placement {
    pub fn reader(&self) -> Box<dyn CallReader> {
        self.pattern.for_root(self.root)
    }

    pub(crate) fn moved_by(&self, bias: u64) -> Self {
        let moved =
            |range: &Range<u64>| range.start.wrapping_add(bias)..range.end.wrapping_add(bias);
        Self {
            root: self.root.wrapping_add(bias),
            code: moved(&self.code),
            evaluator: moved(&self.evaluator),
            pattern: self.pattern.clone(),
        }
    }
}

/// Two interpreters cannot be at the same addresses of one process.
impl PartialEq for Placement {
    fn eq(&self, other: &Self) -> bool {
        (self.root, &self.code, &self.evaluator) == (other.root, &other.code, &other.evaluator)
    }
}

impl Eq for Placement {}

/// A thread that does not run.
#[derive(Clone, Copy)]
pub struct Thread<'a> {
    /// The memory of the thread's process.
    pub memory: &'a dyn Memory,
    /// An address within the C library's record of the thread.
    pub record: u64,
    /// The most calls that are wanted.
    pub depth: usize,
    /// A copy of the top of the thread's stack, which may be empty.
    pub stack: &'a [u8],
}

/// A thread's calls, innermost first.
#[derive(Debug)]
pub struct Stack {
    pub calls: Vec<Call>,
    /// Whether the thread has no further calls.
    pub is_whole: bool,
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
