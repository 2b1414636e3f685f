//! What the kernel tells a recorder, as plain values.

use std::num::NonZeroU64;
use std::sync::Arc;

use profile::RuntimeAddr;
use unwind::UserState;

use crate::BlockedAt;
use unwind::{Code, Mapping};

/// What the CPU was running when it was sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    User,
    Kernel,
    /// In a virtual machine's guest, or in the hypervisor.
    Guest,
    Unknown,
}

/// One sample, as the kernel took it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleRecord<'a> {
    pub time: u64,
    /// The id of the open event that took it.
    pub source: u64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub mode: Mode,
    pub ip: RuntimeAddr,
    /// The kernel's call chain, innermost first, with its `PERF_CONTEXT_*` markers.
    pub chain: &'a [u64],
    pub user: Option<UserState<'a>>,
}

impl SampleRecord<'_> {
    #[inline]
    pub(crate) fn has_stack(&self) -> bool {
        !self.chain.is_empty() || self.user.is_some()
    }
}

/// What only some samples tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleDetails {
    /// The number of events that the sample stands for, whatever its event's count is.
    pub period: Option<NonZeroU64>,
    /// The id of its thread's cgroup, for the [`CgroupReader`](crate::CgroupReader).
    pub cgroup: Option<NonZeroU64>,
}

/// Something that changes what later samples mean. A change may be reported twice in a row.
#[derive(Clone, Debug)]
pub enum Change {
    /// The process was there before the recording, or before a loss. Its mappings follow.
    Running {
        pid: u32,
        threads: Vec<u32>,
        app: Option<Arc<Code>>,
    },
    /// A new thread if `pid` is `parent`, else a new process.
    Fork {
        pid: u32,
        tid: u32,
        parent: u32,
    },
    Exec {
        pid: u32,
    },
    /// Before Linux 3.16, this is all that shows of an exec, and of a mere change of name.
    Rename {
        pid: u32,
    },
    Map {
        pid: u32,
        mapping: Mapping,
    },
    Exit {
        pid: u32,
        tid: u32,
    },
    /// All its threads have exited, though records of that may be missing.
    Gone {
        pid: u32,
    },
}

impl Change {
    /// The process whose samples it affects.
    pub(crate) fn pid(&self) -> u32 {
        use Change::{Exec, Exit, Fork, Gone, Map, Rename, Running};
        let (Running { pid, .. }
        | Fork { pid, .. }
        | Exec { pid }
        | Rename { pid }
        | Map { pid, .. }
        | Exit { pid, .. }
        | Gone { pid }) = self;
        *pid
    }
}

/// Something that happens to one thread. Only a wall-clock recording needs more than the first two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThreadChange {
    Named(Arc<str>),
    /// The thread `creator` of the process `parent` made it, and passed on its name and cgroup.
    Born {
        parent: u32,
        creator: u32,
    },
    SwitchedIn {
        cpu: u32,
    },
    /// Before Linux 4.17 no switch is marked as preempted.
    SwitchedOut {
        cpu: u32,
        is_preempted: bool,
    },
    /// It has waited for a CPU for so many nanoseconds in all.
    ReadyTotal(u64),
    SeenRunnable,
    SeenBlocked(Box<BlockedAt>),
}

/// Kernel code that comes and goes, such as a BPF program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelSymbol {
    pub time: u64,
    pub start: RuntimeAddr,
    pub size: u64,
    pub name: String,
    pub removed: bool,
}
