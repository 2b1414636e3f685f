//! What happens to threads and their processes between samples.

use std::sync::Arc;

use profile::Interrupt;
use runtimes::{Call, Placement};
use unwind::{Code, Mapping};

use crate::wall_clock::Reason;

/// A thread, and the process that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId {
    pub pid: u32,
    pub tid: u32,
}

impl ThreadId {
    #[inline]
    pub const fn new(pid: u32, tid: u32) -> Self {
        Self { pid, tid }
    }

    /// The first thread of the process `pid`. It also stands for that process as a whole.
    pub const fn main(pid: u32) -> Self {
        Self::new(pid, pid)
    }

    pub fn is_main(self) -> bool {
        self.pid == self.tid
    }
}

/// Something that happens to a thread or to its process, and changes what later samples mean. A
/// change may be reported twice in a row.
#[derive(Clone, Debug)]
pub enum Change {
    /// The process was there before the recording, or before a loss. Its mappings follow.
    Running {
        threads: Vec<u32>,
        app: Option<Arc<Code>>,
    },
    /// `parent` has made the thread, in a new process or in its own.
    Fork {
        parent: ThreadId,
    },
    /// The process has begun another program. Its mappings follow.
    Exec {
        name: Option<Arc<str>>,
    },
    Name {
        name: Arc<str>,
        /// Before Linux 3.16, a new name is all that shows of an exec.
        may_be_exec: bool,
    },
    Map(Mapping),
    Exit,
    /// All threads of the process have exited, though records of that may be missing.
    Gone,
    SwitchedIn {
        cpu: u32,
    },
    /// Before Linux 4.17 no switch is marked as preempted.
    SwitchedOut {
        cpu: u32,
        is_preempted: bool,
    },
    /// The thread is being woken. It can run from now on, or from a [later time](Self::Woken) if the
    /// wake-up has to be sent to another CPU.
    Waking(WakingBy),
    /// The thread can run again. The kernel does not tell its process.
    Woken,
    /// `/proc` shows that the thread has waited for a CPU for so many nanoseconds in all.
    ReadyTotal(u64),
    /// `/proc` shows the thread on a CPU, or waiting for one, in a reading that began at `since`.
    SeenRunnable {
        since: u64,
    },
    SeenBlocked(Box<BlockedAt>),
    SeenDescriptor(Box<SeenDescriptor>),
    /// For all threads, a turn begins in which each traced call gets its stack, or a random part.
    StackTurn {
        is_lottery: bool,
    },
    /// Entries and returns of any thread's calls may be missing, from now `until` then.
    CallsLost {
        until: u64,
    },
}

impl Change {
    /// A thread's name that is known not to come from an exec.
    pub fn name(name: impl Into<Arc<str>>) -> Self {
        Self::Name {
            name: name.into(),
            may_be_exec: false,
        }
    }
}

/// In whose name the kernel wakes a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WakingBy {
    Thread(ThreadId),
    Interrupt(Interrupt),
}

/// What `/proc` shows behind a descriptor of a process whose calls are traced.
#[derive(Clone, Debug)]
pub struct SeenDescriptor {
    pub descriptor: u32,
    /// When the reading began. It counts only if no close has come since.
    pub since: u64,
    /// `None` if the descriptor is not open.
    pub file: Option<Arc<str>>,
}

/// Where `/proc` shows a blocked thread. The kernel tells none of its other registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedAt {
    /// When the reading began. It counts only if the thread's wait spans the whole reading.
    pub since: u64,
    /// If `since` was drawn at random, the mean nanoseconds between such looks at the thread.
    pub stands_for: Option<u64>,
    /// The stack pointer, and then the address of the next instruction.
    pub registers: [u64; 2],
    /// The memory from the stack pointer up.
    pub stack: Vec<u8>,
    pub reason: Reason,
    /// What an interpreter's memory showed during the same reading.
    pub interpreted: Option<InterpreterFrames>,
}

/// The calls that a thread was in, and the interpreter that ran them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InterpreterFrames {
    pub interpreter: Arc<Placement>,
    /// Innermost first.
    pub calls: Vec<Call>,
}
